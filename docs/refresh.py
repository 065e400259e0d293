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
import threading
from pathlib import Path

import uvicorn
from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from rubric.reports.json_report import report_schema
from rubric.sample_api import PASSWORD, USERNAME, create_app
from rubric.server.listener import address, listen

DOCS = Path(__file__).resolve().parent
COLUMNS = 110
OPTIONS = ["--tier", "all", "--duration", "10s"]
PALETTE = ["282c34", "ff7b75", "4cc27f", "e5b03e", "6ea6ff", "bd93f5", "56c2d0", "e4e8ee"]
FRAME = """<body style="margin: 0"><pre style="display: inline-block; margin: 0; padding: 20px 24px;
font: 14px/1.35 'DejaVu Sans Mono', monospace; color: {foreground}; background: {background};
white-space: pre-wrap; word-break: break-all; width: COLUMNSch">{code}</pre></body>"""


def schema() -> None:
    (DOCS / "report.schema.json").write_text(json.dumps(report_schema(), indent=2) + "\n")


def pictures() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        screen = run_sample(folder)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900}, device_scale_factor=1.5)
        page.set_content(as_html(screen))
        page.locator("pre").screenshot(path=DOCS / "images/terminal.png")

        page.goto(Path(folder, "report.html").as_uri())
        second_row = page.locator("figure").nth(3).bounding_box()
        assert second_row is not None
        height = second_row["y"] + second_row["height"] + 6
        page.set_viewport_size({"width": 1200, "height": round(height)})
        page.screenshot(path=DOCS / "images/report.png")


def run_sample(folder: str) -> str:
    """Writes report.html in `folder`, and returns the command and what it left on the screen."""

    def rubric(*args: str) -> str:
        terminal = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": str(COLUMNS), "LINES": "40"}
        login = {"RUBRIC_USERNAME": USERNAME, "RUBRIC_PASSWORD": PASSWORD, "LLM_PROVIDER": "none"}
        command = [sys.executable, "-m", "rubric", *args]
        environment = os.environ | terminal | login
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(done.stderr)
        return done.stdout

    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="critical"))
    with listen("127.0.0.1", 0) as listener:
        command = ["run", address(listener), *OPTIONS, "--html", "report.html"]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            rubric(*command)
        finally:
            server.should_exit = True
            thread.join()
    return f"$ rubric {' '.join(command)}\n{rubric('report', '1')}"  # without the live table


def as_html(screen: str) -> str:
    colours = [(red, green, blue) for red, green, blue in map(bytes.fromhex, PALETTE)]
    theme = TerminalTheme((15, 18, 23), colours[-1], colours)
    console = Console(record=True, file=io.StringIO())
    console.print(Text.from_ansi(screen.rstrip()), soft_wrap=True)
    frame = FRAME.replace("COLUMNS", str(COLUMNS))
    return console.export_html(theme=theme, code_format=frame, inline_styles=True)


if __name__ == "__main__":
    parts = {"schema": schema, "pictures": pictures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
