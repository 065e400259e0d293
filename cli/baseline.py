"""The findings that a project has accepted, so that CI fails only on new ones."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import UsageError
from ..core.faults import faults_of
from ..core.run import Run
from ..reports.history import load_run
from ..storage.files import write_atomic
from ..storage.text import read_text
from .settings.sources import parse_json, read_versioned

VERSION = 1


@dataclass(frozen=True)
class Baseline:
    accepted: Mapping[str, str] = field(default_factory=dict)  # causes, or nothing, by id
    run: Run | None = None  # set when the baseline is a whole run, which can be compared


def read_baseline(name: str | None) -> Baseline:
    """A baseline file, a JSON report, or a run in the history."""
    if name is None:
        return Baseline()
    path = Path(name).expanduser()
    data = parse_json(read_text(path), path) if path.is_file() else {}
    if data and "format_version" not in data:  # an empty file may be a report that was lost
        return Baseline({entry["id"]: str(entry.get("cause", "")) for entry in read_entries(path)})
    run = load_run(path)
    faults = (fault for finding in run.findings for fault in faults_of(finding))
    return Baseline({fault.id: fault.cause for fault in faults}, run)


def read_entries(path: Path) -> list[dict[str, Any]]:
    """Empty when the file does not exist yet. An entry needs only its id."""
    data = read_versioned(path, VERSION)
    listed = data.get("accepted") if data else []
    if isinstance(listed, list):
        entries = [{"id": entry} if isinstance(entry, str) else entry for entry in listed]
        if all(isinstance(entry, dict) and isinstance(entry.get("id"), str) for entry in entries):
            return entries
    raise UsageError(
        f"{path} is not a baseline file: it needs an `accepted` list of findings with ids.",
        "Write a new one with --write-baseline.",
    )


def write_baseline(run: Run, path: Path) -> None:
    """Entries stay once written: a fuzzer does not meet every known fault in every run."""
    found = {
        fault.id: {
            "id": fault.id,
            **finding.model_dump(include={"kind", "endpoint", "title"}),
            "cause": fault.cause,
        }
        for finding in run.findings
        if finding.severity != "note"
        for fault in faults_of(finding)
    }
    entries = found | {entry["id"]: entry for entry in read_entries(path)}
    ordered = sorted(entries.values(), key=lambda entry: (str(entry.get("endpoint")), entry["id"]))
    write_atomic(path, json.dumps({"version": VERSION, "accepted": ordered}, indent=2) + "\n")
