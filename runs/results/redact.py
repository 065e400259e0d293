"""The last step before a Run is stored or shown: all of its text is redacted.

A field is redacted unless it is named here, so a new one is safe from the start.
"""

import re
from typing import Any

from pydantic import BaseModel

from ...core.redaction import MASK, Redactor
from ...core.run import Change, Run
from ...core.secret_shapes import is_sensitive

# Rubric's own words and the names that reports are joined by. A password may well be "error".
_NAMES = {
    *("id", "finding", "endpoint", "rubric", "kind", "severity", "status", "bucket", "tier"),
    *("origin", "source", "suite_result", "command", "transport", "started_at", "rubric_version"),
    *("histogram", "provider", "model", "tried", "inputs", "former_ids", "second_opinion"),
    *("access", "intended_access", "others", "least_rps", "thresholds", "steps", "trace_id"),
}
# Made from requests that are redacted already, and that keep what Rubric generated.
_REQUESTS = {"request", "curl", "replay", "payload"}


def redact_run(run: Run, redactor: Redactor) -> Run:
    changed = [_redact_change(change, redactor) for change in run.changed]
    redacted: Run = _redact(run.model_copy(update={"changed": changed}), redactor)
    return redacted


def _redact(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, str):
        return redactor.prose(value)
    if isinstance(value, list):
        return [_redact(item, redactor) for item in value]
    if isinstance(value, dict):
        return {
            name: item if name in _NAMES or name in _REQUESTS else _redact(item, redactor)
            for name, item in value.items()
        }
    if isinstance(value, BaseModel):
        return value.model_copy(update=_redact(dict(value), redactor))
    return value


def _redact_change(change: Change, redactor: Redactor) -> Change:
    """`before` and `after` are the server's text, and `what` ends in the name of their field."""
    _, colon, field = change.what.rpartition(": ")
    if not colon and " " in field:  # a whole row, such as "session 7"
        field = ""

    def shown(value: str) -> str:
        bare = re.sub(r'^"(.*)"$', r"\1", value)
        return MASK if field and is_sensitive(field, bare) else redactor.secrets(value)

    return change.model_copy(update={"before": shown(change.before), "after": shown(change.after)})
