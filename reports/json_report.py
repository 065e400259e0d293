"""The JSON report: a Run, written and read back."""

import json
import math
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from ..core.errors import StoreError
from ..core.run import FORMAT_VERSION, Run
from ..core.text import cut, plain
from ..storage.files import write_atomic
from ..storage.text import read_text
from .distribution import Distribution

_REMEDY = "Give a JSON report written by `rubric run`, `fuzz` or `capacity`."


def default_name(run: Run) -> str:
    """`rubric_report_<url>_<timestamp>.json`, numbered if the working folder has that name."""
    url = urlsplit(run.url)
    place = re.sub(r"[^A-Za-z0-9]+", "_", url.netloc.rpartition("@")[2] + url.path).strip("_")
    began = datetime.fromisoformat(run.started_at) if run.started_at else datetime.now(UTC)
    stem = f"rubric_report_{place[:80] or 'app'}_{began:%Y%m%d_%H%M%S}"
    name, copies = f"{stem}.json", 1
    while Path(name).exists():
        copies += 1
        name = f"{stem}_{copies}.json"
    return name


def render_json(run: Run) -> str:
    # Not pydantic's writer, which refuses the lone surrogates that a fuzzer sends.
    return json.dumps(_finite(run.model_dump()), indent=2, default=str) + "\n"


def write_report(run: Run, path: str | Path) -> None:
    write_atomic(Path(path), render_json(run))


def read_report(path: str | Path) -> Run:
    return parse_report(read_text(path, StoreError), str(path))


def parse_report(data: str | bytes, name: str) -> Run:
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{name} is damaged or is not JSON: {error}.", _REMEDY) from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if version is None:
        raise StoreError(f"{name} is not a Rubric report: it has no format_version.", _REMEDY)
    if type(version) not in (int, float) or not version >= 1:
        raise StoreError(f"{name} is damaged at format_version: it is not a version.", _REMEDY)
    if version > FORMAT_VERSION:
        raise StoreError.too_new(name, version, FORMAT_VERSION)
    if fields.get("command") == "eval":
        raise StoreError(f"{name} is a run of `rubric eval`.", _REMEDY)
    try:
        run = Run.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = cut(plain(".".join(map(str, first["loc"]))), 120)
        raise StoreError(f"{name} is damaged at {where}: {first['msg']}.", _REMEDY) from error
    histograms = [(it.endpoint, it.histogram) for it in run.endpoints]
    for owner, histogram in histograms + [(it.name, it.histogram) for it in run.journeys]:
        try:
            Distribution.decode(histogram)
        except ValueError as error:
            where = f"the histogram of {plain(owner)}"
            raise StoreError(f"{name} is damaged: {where} cannot be decoded.", _REMEDY) from error
    return run


def report_schema() -> dict[str, Any]:
    schema = Run.model_json_schema()
    schema["properties"]["format_version"] = {"const": FORMAT_VERSION}
    schema["required"].insert(0, "format_version")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Rubric report",
    }


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, though a payload that was sent may."""
    if isinstance(value, dict):
        return dict(zip(value, map(_finite, value.values()), strict=True))
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
