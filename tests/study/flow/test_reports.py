import re
import shutil
from xml.etree import ElementTree

from tests.study.flow.project import read_rows, snapshot, write_rows

HOSTILE = ["<img src=x onerror=alert(1)>", "</script>", "../x", "$a^$", "=1+1", "{{7*7}}", "CON"]


def test_users_text_stays_text_in_pages_figures_file_names_and_tables(drawing):
    rows = drawing.rows()
    for row, text in zip(rows[::-1], HOSTILE, strict=False):
        row["subject"] = text
    labels = {"sRCC": "=$a^$", "nsRCC": "<img src=x onerror=alert(1)>"}
    channels = {"image_art": "image_$a^$</script>", "image_ven": "image_=1+1"}
    rows = [
        {channels.get(key, key): cell for key, cell in row.items()}
        | {"label": labels[row["label"]], "site": HOSTILE[3 + number // 2 % 2]}
        for number, row in enumerate(rows)
    ]
    write_rows(drawing.manifest, rows)
    with drawing.settings.open("a") as settings:
        settings.write('calibration.method = "none"')
    shutil.rmtree(drawing.study)
    outside = set(snapshot(drawing.root))

    assert drawing.train() == drawing.test() == 0

    written = set(snapshot(drawing.root)) - outside
    assert all(re.fullmatch(r"study(/[\w.-]+)+|\.?somlvq-spent.*", name) for name in written)
    for name in ("report.html", "test_report.html"):
        page = (drawing.study / name).read_text("utf-8")
        assert "<img src=x" not in page and "&lt;img src=x" in page
        assert page.count("</script>") == 1 and "no medical device" in page
    drawings = [ElementTree.parse(path) for path in (drawing.study / "figures").glob("*.svg")]
    assert any("$a^$" in text for svg in drawings for text in svg.getroot().itertext())
    tables = [read_rows(path) for path in (drawing.study / "tables").glob("*.csv")]
    cells = {cell for table in tables for row in table for cell in (*row, *row.values())}
    assert "'=1+1" in cells and not [cell for cell in cells if cell.startswith("=")]
