"""The viewer in Chromium without a GPU: a study's largest tumour, and a cohort of 1,000.

python benchmarks/viewer.py STUDY

Each action is timed from its event to the end of the next frame. CPU time is that of all Chromium's
processes together, so it bounds the wait on an idle machine and holds on a busy one.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright

from somlvq.report.viewer.index import read_cohort, write_page

sys.path.append(str(Path(__file__).parents[1]))
from tests.report.viewer.driver import CHROMIUM_OPTIONS

SCREENS = {"laptop": (1366, 680), "monitor": (2560, 1300)}
SUBJECTS = 1000
IDLE_MS = 50.0
FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# Input is given to the page by the browser, and the clock starts at the event's own time stamp.
WATCH = f"""for (const type of ["keydown", "pointerdown", "pointermove", "input"])
    addEventListener(type, ({{ timeStamp }}) => {{
        window.waited = {FRAME}.then(() => performance.now() - timeStamp);
    }}, true)"""
OPEN = f"""async address => {{
    const start = performance.now();
    location.hash = address;
    const isDrawn = () => document.querySelector(".case:not([hidden]) .position b");
    const changes = {{ subtree: true, childList: true }};
    await new Promise(done => new MutationObserver((_, observer) => {{
        if (isDrawn()) done(observer.disconnect());
    }}).observe(document.body, changes));
    await {FRAME};
    window.waited = performance.now() - start;
}}"""


class Tab:
    def __init__(self, browser: Browser, screen: str) -> None:
        width, height = SCREENS[screen]
        self.screen, self.system = screen, browser.new_browser_cdp_session()
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(120_000)
        self.page.add_init_script(WATCH)

    def cpu_ms(self) -> float:
        processes = self.system.send("SystemInfo.getProcessInfo")["processInfo"]
        return 1000 * sum(process["cpuTime"] for process in processes)

    def settle(self) -> None:
        """Chromium has work of its own for a while after it starts."""
        before = -IDLE_MS
        while (now := self.cpu_ms()) - before >= IDLE_MS:
            before = now
            self.page.wait_for_timeout(1500)

    def measure(
        self, name: str, act: Callable[[int], object], times: int, undo: str | None = None
    ) -> None:
        waits, cpu = [], 0.0
        for turn in range(times):
            if undo:
                self.page.evaluate(f"{undo}; {FRAME}.then(() => {FRAME})")
            cpu -= self.cpu_ms()
            act(turn)
            waits.append(self.page.evaluate("window.waited"))
            cpu += self.cpu_ms()
        wall = f"median {median(waits):.0f} ms, worst {max(waits):.0f} ms"
        print(f"{self.screen:8}{name:32}CPU {cpu / times:4.0f} ms; wall {wall}", flush=True)

    def load(self, folder: Path) -> None:
        self.page.goto((folder / "index.html").as_uri())
        self.page.evaluate(f"window.waited = {FRAME}.then(() => performance.now()); 0")

    def along(self, selector: str, act: Callable[[float, float], None]) -> Callable[[int], None]:
        """Act at one place after another on an element's diagonal."""
        box = self.page.locator(selector).first.bounding_box()
        parts = [(step + 0.5) / 9 for step in range(2, 7)]
        places = [(box["x"] + at * box["width"], box["y"] + at * box["height"]) for at in parts]
        return lambda turn: act(*places[turn % len(places)])


def largest_case(tab: Tab, viewer: Path, subject: str) -> None:
    page = tab.page
    tab.load(viewer)
    tab.settle()
    tab.measure(
        "open the case", lambda _: page.evaluate(OPEN, f"case={subject}"), 3, "location.hash=''"
    )
    tab.measure("a key that does nothing", lambda _: page.keyboard.press("x"), 20)
    keys = ("ArrowDown", "ArrowUp")
    tab.measure("next slice", lambda turn: page.keyboard.press(keys[turn // 5 % 2]), 20)
    tab.measure("point at a voxel", tab.along(".panel", page.mouse.move), 20)
    tab.measure("click a neuron", tab.along(".case .pickable", page.mouse.click), 20)
    page.mouse.move(100, 200)
    page.mouse.down()
    tab.measure("drag the window", tab.along(".panel", page.mouse.move), 20)
    page.mouse.up()
    tab.measure("another plane", lambda _: page.keyboard.press("p"), 6)


def large_cohort(tab: Tab, viewer: Path) -> None:
    page = tab.page
    tab.measure(f"open {SUBJECTS:,} subjects", lambda _: tab.load(viewer), 3)
    page.focus("[name=sort]")
    tab.measure("sort them", lambda _: page.keyboard.press("ArrowDown"), 5)
    page.focus("[name=subject]")
    tab.measure("filter them", lambda turn: page.keyboard.press(("7", "Backspace")[turn % 2]), 6)
    tab.measure("rank them by a neuron", tab.along(".cohort .pickable", page.mouse.click), 5)


def main(study: Path) -> None:
    cohort = read_cohort(study / "viewer")
    largest = max(cohort["cases"], key=lambda case: case["volume_ml"])
    print(f"The largest tumour is {largest['subject']}, {largest['volume_ml']:.0f} ml.")
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        one, many = Path(scratch, "one"), Path(scratch, "many")
        shutil.copytree(study / "viewer", one)
        write_page(one, cohort, ("reason", "overview"))
        copies = {
            key: [cohort[key][n % len(cohort[key])] | {"subject": f"S{n}"} for n in range(SUBJECTS)]
            for key in ("cases", "training")
        }
        write_page(many, cohort | copies, ("reason", "overview"))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_OPTIONS
        )
        for screen in SCREENS:
            tab = Tab(browser, screen)
            largest_case(tab, one, largest["subject"])
            large_cohort(tab, many)
            tab.page.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
