"""Writes report.json and history.db beside this file, from real runs of the sample API.

They stand for files that users hold, so they stay as they are once format 1 is released.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rubric.cli.demo_server import sample_server
from rubric.sample_api import PASSWORD, USERNAME

HERE = Path(__file__).resolve().parent
LOAD = ["run", "--tier", "all", "--requests", "600", "--output", "report.json"]
FUZZ = ["fuzz", "--duration", "10s"]
SHARED = ["--include", "/users|/products", "--seed", "1", "--provider", "none"]
LOGIN = ["--username", USERNAME, "--password", PASSWORD]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sample_server() as url:
        for words in (LOAD, FUZZ):
            command = [sys.executable, "-m", "rubric", *words, url, *SHARED, *LOGIN]
            if subprocess.run(command, cwd=folder).returncode != 1:
                sys.exit("The planted faults should have failed this run.")
        shutil.copy(Path(folder, "report.json"), HERE)
        shutil.copy(Path(folder, ".rubric/history.db"), HERE)
