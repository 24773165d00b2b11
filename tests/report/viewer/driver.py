"""Driving the real page as a person would: by the mouse and keys, looking at pixels and text."""

import base64
import io
from urllib.parse import quote

import numpy as np
from PIL import Image

CHROMIUM_OPTIONS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--disable-3d-apis",
    "--disable-gpu",
]


class Viewer:
    def __init__(self, page):
        self.page = page
        self.complaints = []
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("console", self._on_console)
        page.on("request", self._on_request)

    def _on_console(self, message):
        if message.type == "error":
            self.complaints.append(message.text)

    def _on_request(self, request):
        if not request.url.startswith(("file:", "blob:", "data:")):
            self.complaints.append(request.url)

    def open(self, folder, subject=None):
        address = (folder / "index.html").as_uri()
        self.page.goto(address + (f"#case={quote(subject, safe='')}" if subject else ""))
        if subject:
            self.wait_for(subject)

    def wait_for(self, subject):
        """Wait until this case has been drawn."""
        self.page.wait_for_function(
            """subject => document.querySelector(".case h1")?.textContent === subject
                && document.querySelector(".position b")""",
            arg=subject,
        )

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    @property
    def slice(self):
        return int(self.texts(".position b")[0].split()[1]) - 1

    def pixels(self, panel=0):
        """A panel's canvas, as (rows, columns, RGB)."""
        picture = self._canvas(panel).evaluate("canvas => canvas.toDataURL()")
        content = base64.b64decode(picture.partition(",")[2])
        return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), dtype=int)

    def picture_of(self, element):
        return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"))

    def centres(self, shape, spacing, panel=0):
        """Where each row and column of a slice must lie if it fills the panel in true aspect."""
        box = self._canvas(panel).bounding_box()
        room = np.array([box["height"], box["width"]])
        scale = (room / np.multiply(shape, spacing)).min()
        return [
            (length / 2 + (np.arange(count) + 0.5 - count / 2) * mm * scale).astype(int)
            for length, count, mm in zip(room, shape, spacing, strict=True)
        ]

    def voxel_colours(self, shape, spacing, panel=0):
        return self.pixels(panel)[np.ix_(*self.centres(shape, spacing, panel))]

    def point_at_voxel(self, row, column, shape, spacing):
        box, (rows, columns) = self._canvas(0).bounding_box(), self.centres(shape, spacing)
        self.page.mouse.move(box["x"] + int(columns[column]), box["y"] + int(rows[row]))

    def point_at_neuron(self, neuron, grid, page=".case"):
        box = self.page.locator(f"{page} .pickable").first.bounding_box()
        down, across = ((np.array(divmod(neuron, grid[1])) + 0.5) / grid).tolist()
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def click(self):
        self.page.mouse.down()
        self.page.mouse.up()

    def _canvas(self, panel):
        return self.page.locator(".panel canvas").nth(panel)
