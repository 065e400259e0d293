"""Wrote the files beside it: `python make.py RUBRIC`, with the first release's `rubric`."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

from support.crashing import as_released  # noqa: E402
from support.serving import serve  # noqa: E402

with serve(as_released()) as url:
    flags = "--seed 1 --requests 300 --no-save --write-baseline known.json --output report.json"
    subprocess.run([sys.argv[1], "fuzz", url, *flags.split()], cwd=HERE, check=False)
