"""Where a run's result goes. Every place is checked before any traffic is sent."""

import os
import tempfile
from pathlib import Path

from ..core.errors import RubricError, StoreError, UsageError
from ..core.run import Run
from ..core.settings import Settings
from ..reports.compare import Comparison
from ..reports.history import History
from ..reports.html.pages import render_html
from ..reports.json_report import default_name, render_json, write_report
from ..reports.junit import render_junit
from ..reports.markdown import render_markdown
from ..storage.files import check_writable, write_atomic
from .baseline import read_entries, write_baseline
from .console import say, warn
from .flags import flag_name

_LABELS = {
    "output": "JSON report",
    "html": "HTML report",
    "junit": "JUnit report",
    "markdown": "Markdown summary",
    "write_baseline": "Baseline",
    "har": "Traffic",
}


class Outputs:
    def __init__(self, settings: Settings) -> None:
        self.source = ""  # what `rubric replay` and `report` can call the run, once it is saved
        self._save = settings.save
        typed = {key: getattr(settings, key) for key in _LABELS if getattr(settings, key)}
        self._paths = {key: Path(path).expanduser() for key, path in typed.items()}
        self._lines: list[str] = []
        self._failures: list[RubricError] = []
        for path in typed.values():
            check_writable(os.path.expanduser(path))
        self._refuse_overlap(settings)
        if "write_baseline" in self._paths:
            read_entries(self._paths["write_baseline"])
        if self._save and "output" not in self._paths:
            try:
                check_writable("rubric_report.json")
            except StoreError:
                raise StoreError(
                    f"Cannot write the report in the working folder, {Path.cwd()}.",
                    "Give --output FILE, or --no-save.",
                ) from None

    def write(self, run: Run, comparison: Comparison | None) -> None:
        """Write all that can be written: one failure must not cost the other copies."""
        default = {"output": Path(default_name(run))} if self._save else {}
        for key, path in (default | self._paths).items():
            try:
                _write(key, path, run, comparison)
                if key == "output":
                    self.source = str(path)
                self._lines.append(f"{_LABELS[key]}: {path}")
            except RubricError as error:
                self._failures.append(error)
                if key == "output":
                    self._rescue(run)
        if self._save:
            try:
                self.source = str(History().add(run))
                self._lines.append(f"History: run {self.source}")
            except RubricError as error:
                warn(f"This run is not in the history. {error}")

    def announce(self) -> None:
        """Say where it all went. Raises if a file that was asked for is missing."""
        for line in self._lines:
            say(line, "dim")
        for failure in self._failures[1:]:
            warn(failure.message)
        if self._failures:
            raise self._failures[0]

    def _rescue(self, run: Run) -> None:
        try:
            path = Path(tempfile.mkdtemp(prefix="rubric-"), default_name(run))
            write_report(run, path)
        except (OSError, RubricError):
            return  # the first failure is reported, and the result is still printed
        self._lines.append(f"JSON report, saved here instead: {path}")

    def _refuse_overlap(self, settings: Settings) -> None:
        inputs = [(key, getattr(settings, key)) for key in ("spec", "hooks", "users")]
        inputs += [(key, name) for key in ("rules", "examples") for name in getattr(settings, key)]
        taken = {os.path.realpath(os.path.expanduser(name)): key for key, name in inputs if name}
        for key, path in self._paths.items():
            other = taken.setdefault(os.path.realpath(path), key)
            if other != key and not path.is_char_device():
                raise UsageError(
                    f"{flag_name(key)} and {flag_name(other)} both name {path}.",
                    "Give each its own file.",
                )


def _write(key: str, path: Path, run: Run, comparison: Comparison | None) -> None:
    if key == "write_baseline":
        write_baseline(run, path)
    elif key == "markdown":
        write_atomic(path, render_markdown(run, comparison))
    elif key != "har":  # the run writes that, however it ends
        render = {"output": render_json, "html": render_html, "junit": render_junit}[key]
        write_atomic(path, render(run))
