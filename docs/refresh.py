"""Makes the generated parts of the docs again: `python docs/refresh.py schema pictures`.

The pictures are of real runs against the sample API, and need `chromium` and Playwright.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from rubric.cli.demo_server import sample_server
from rubric.reports.json_report import report_schema
from rubric.sample_api import PASSWORD, USERNAME

DOCS = Path(__file__).resolve().parent
COLUMNS = 120
OPTIONS = ["--tier", "all", "--duration", "10s", "--seed", "1"]
PALETTE = ["282c34", "ff7b75", "4cc27f", "e5b03e", "6ea6ff", "bd93f5", "56c2d0", "e4e8ee"]
# Rich's own frame would fetch a font.
FRAME = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg"><style>
text {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace }}
{styles}</style><defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g></svg>
"""


def schema() -> None:
    (DOCS / "report.schema.json").write_text(json.dumps(report_schema(), indent=2) + "\n")


def pictures() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        screen = run_sample(folder)
        (DOCS / "terminal.svg").write_text(as_svg(screen), encoding="utf-8")
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.goto(Path(folder, "report.html").as_uri())
        charts = page.locator("figure").first.bounding_box()
        assert charts is not None
        height = charts["y"] + charts["height"] + 6
        page.set_viewport_size({"width": 1200, "height": round(height)})
        page.screenshot(path=DOCS / "report.png")


def run_sample(folder: str) -> str:
    """Writes report.html in `folder`, and returns the command and what it left on the screen."""

    def rubric(*args: str) -> str:
        terminal = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": str(COLUMNS), "LINES": "45"}
        login = {"RUBRIC_USERNAME": USERNAME, "RUBRIC_PASSWORD": PASSWORD, "LLM_PROVIDER": "none"}
        command = [sys.executable, "-m", "rubric", *args]
        environment = os.environ | terminal | login
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(done.stderr)
        return done.stdout

    with sample_server() as url:
        command = ["run", url, *OPTIONS, "--html", "report.html"]
        rubric(*command)
    return f"$ rubric {' '.join(command)}\n{rubric('report', '1')}"  # without the live table


def as_svg(screen: str) -> str:
    colours = [(red, green, blue) for red, green, blue in map(bytes.fromhex, PALETTE)]
    theme = TerminalTheme((15, 18, 23), colours[-1], colours)
    console = Console(record=True, file=io.StringIO(), width=COLUMNS)
    for line in Text.from_ansi(screen.rstrip()).split():
        for row in line.divide(range(COLUMNS, len(line), COLUMNS)):  # as a terminal wraps
            console.print(row, soft_wrap=True)
    return console.export_svg(title="", theme=theme, code_format=FRAME, unique_id="t")


if __name__ == "__main__":
    parts = {"schema": schema, "pictures": pictures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
