"""The command of each tool. Each gets the same URL, document, login, seed and time."""

import sys

from .install import HOME, Packages

TOOLS = {"rubric": "Rubric", "schemathesis": "Schemathesis"}
SCHEMATHESIS = Packages(pip=["schemathesis==4.32.5"])
HAPPY = "happy"  # not a fuzzer, but Rubric's happy path under light load


def command(tool: str, url: str, auth: str, seed: int, seconds: int) -> list[str]:
    """To be run in the folder that holds `spec.json`."""
    shared = ["-H", auth, "--seed", str(seed)]
    if tool == "schemathesis":
        run = [str(HOME / "schemathesis/bin/st"), "run", "spec.json", "--url", url]
        return [*run, *shared, "--max-time", str(seconds), "--no-color"]
    rubric = [sys.executable, "-m", "rubric"]
    shared += ["--spec", "spec.json", "--provider", "none", "--output", "report.json"]
    if tool == HAPPY:
        return [*rubric, "run", url, *shared, "--concurrency", "1", "--requests", "1500"]
    return [*rubric, "fuzz", url, *shared, "--duration", f"{seconds}s"]
