"""A request and its answer, as much of them as an LLM may see."""

import json
import re

from ..core.operation import Json
from ..core.redaction import Redactor

RESPONSE_CHARS = 300
PAYLOAD_CHARS = 1200
_LONGEST_STRING = 80
_LONGEST_ARRAY = 5


def show_payload(payload: Json, redactor: Redactor) -> str:
    shown = json.dumps(shortened(redactor.value(payload)), ensure_ascii=False)
    return shown if len(shown) <= PAYLOAD_CHARS else shown[:PAYLOAD_CHARS] + "…"


def show_response(status: int, text: str, redactor: Redactor) -> str:
    return f"{status or 'no answer'} {redactor.excerpt(text, RESPONSE_CHARS)}".strip()


def shortened(value: Json) -> Json:
    """Long strings and arrays as their start and their size. Redact first."""
    if isinstance(value, dict):
        return {key: shortened(child) for key, child in value.items()}
    if isinstance(value, list):
        more = [f"… {len(value)} items"] if len(value) > _LONGEST_ARRAY else []
        return [*map(shortened, value[:_LONGEST_ARRAY]), *more]
    if isinstance(value, str) and len(value) > _LONGEST_STRING:
        return f"{value[:_LONGEST_STRING]}… ({len(value)} characters)"
    return value


def steady(response: str) -> str:
    """A shown response without the IDs and times that differ from run to run, for a cache key."""
    status, _, text = response.partition(" ")
    words = re.sub(r"[\w-]+", lambda word: word[0] if word[0].isalpha() else "", text)
    return f"{status} {words[:200]}"
