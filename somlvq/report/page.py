"""Writing a report: one self-contained page, with its figures and tables saved beside it."""

import base64
import io
import json
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from somlvq.output import write_bytes, write_csv, write_json, write_text
from somlvq.parallel import Workers
from somlvq.report.parts import COLOURS, Figure, Section, Table

PNG_DPI = 300
UNFOLDED_ROWS = 30
PRINTED_ROWS = 150
FIGURE_STYLE = {
    "text.parse_math": False,  # a label such as $a^$ is the user's text
    "axes.prop_cycle": f"cycler(color={[code.lstrip('#') for code in COLOURS]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # a fixed place spares measuring every tick label
    "font.size": 8.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "somlvq",
}


def write_report(
    folder: Path,
    name: str,
    title: str,
    verdict: Sequence[str],
    sections: Sequence[Section],
    workers: Workers,
) -> None:
    """Write `folder/name`, and its parts under figures/ and tables/."""
    blocks = [block for section in sections for block in section.blocks]
    prefix = name.removesuffix("report.html")
    written = [name]

    figures = [block for block in blocks if isinstance(block, Figure)]
    svgs = {}
    for figure, drawn in zip(figures, workers.map(render, figures, "Drawing"), strict=True):
        svgs[figure.name] = drawn["svg"]
        for kind, content in drawn.items():
            written.append(f"figures/{prefix}{figure.name}.{kind}")
            write_bytes(folder / written[-1], content)
    for table in (block for block in blocks if isinstance(block, Table)):
        written.append(f"tables/{prefix}{table.name}.csv")
        write_csv(folder / written[-1], table.header, table.rows)

    page = _template().render(
        title=title, verdict=verdict, sections=sections, svgs=svgs, prefix=prefix
    )
    write_text(folder / name, page)
    remove_report(folder, name, keep=written)
    write_json(_inventory(folder, name), written)


def remove_report(folder: Path, name: str, keep: Sequence[str] = ()) -> None:
    """Delete what an earlier drawing of this report wrote, and nothing that a user added."""
    inventory = _inventory(folder, name)
    if inventory.exists():
        stale = set(json.loads(inventory.read_bytes())) - set(keep)
        for path in (folder / name, *folder.glob("figures/*"), *folder.glob("tables/*")):
            if path.relative_to(folder).as_posix() in stale:
                path.unlink()
        inventory.unlink()


def render(figure: Figure) -> dict[str, bytes]:
    """Draw a figure once, and return it as SVG and as PNG."""
    import matplotlib
    import matplotlib.figure
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    svg, png = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(FIGURE_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The page shows the SVG, whose text the browser sets in any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        drawing = matplotlib.figure.Figure(figure.inches, PNG_DPI, layout="constrained")
        canvas = FigureCanvasAgg(drawing)
        figure.draw(drawing)
        canvas.draw()
        pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
        pixels.convert("RGB").save(png, "png", dpi=(PNG_DPI, PNG_DPI), compress_level=1)
        drawing.set_layout_engine(None)  # already laid out
        drawing.savefig(svg, format="svg", dpi=120, metadata={"Date": None, "Creator": None})
    return {"svg": svg.getvalue(), "png": png.getvalue()}


def _inventory(folder: Path, name: str) -> Path:
    return folder / "figures" / f".{name}.json"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("somlvq.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_uri": _data_uri, "cell": _cell}
    environment.globals |= {
        "kind": lambda block: type(block).__name__,
        "unfolded": UNFOLDED_ROWS,
        "printed": PRINTED_ROWS,
    }
    return environment.get_template("report.html")


def _data_uri(content: bytes) -> str:
    kind = {b"\x89P": "png", b"\xff\xd8": "jpeg"}.get(content[:2], "svg+xml")
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _cell(value: Any) -> tuple[str, str]:
    """A cell's text, split before the part that must not wrap: an id, or "(7/10; 35–93%)"."""
    if isinstance(value, float):
        return (f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"), ""
    text = "–" if value is None else str(value)
    whole = re.search(r"\([-+\d][^()]{0,28}\)$|^\S{1,24}$", text)
    return (text[: whole.start()], whole[0]) if whole else (text, "")
