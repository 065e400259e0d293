"""Reads the files of `--examples`. No message quotes one, as it may hold credentials."""

import json
import os
from collections.abc import Iterator, Sequence

from ...core.case import UNSET
from ...core.errors import UsageError
from ...core.operation import Json
from ...core.secret_shapes import MASK
from ...storage.text import read_text
from .curl import read_curl
from .postman import read_postman
from .recording import Recording, form, recording

_LARGEST = 200  # megabytes
_REMEDY = "Give a HAR, a Postman collection of version 2, or a file of curl commands."


def read_recordings(paths: Sequence[str]) -> list[Recording]:
    return [it for path in dict.fromkeys(paths) for it in _read(path)]


def _read(path: str) -> list[Recording]:
    if os.path.isfile(path) and os.path.getsize(path) > _LARGEST << 20:
        raise UsageError(f"{path} is larger than {_LARGEST} MB.", "Record fewer requests.")
    text = read_text(path)
    found = (
        _from_json(text, path)
        if text.lstrip()[:1] in "{[" and text.strip()
        else read_curl(text, path)
    )
    if not (recordings := list(found)):
        raise UsageError(f"{path} holds no request that succeeded.", _REMEDY)
    return recordings


def _from_json(text: str, path: str) -> list[Recording]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.", "Export it again.") from None
    data = data.get("collection", data) if isinstance(data, dict) else None
    if not isinstance(data, dict) or not data.keys() & {"log", "item"}:
        raise UsageError(f"{path} is JSON of another kind.", _REMEDY)
    try:
        return list(_read_har(data, path) if "log" in data else read_postman(data, path))
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        kind = "HAR" if "log" in data else "Postman collection"
        raise UsageError(f"{path} is a damaged {kind}.", "Export it again.") from None


def _read_har(data: Json, path: str) -> Iterator[Recording]:
    for entry in data["log"]["entries"]:
        request, status = entry["request"], (entry.get("response") or {}).get("status", 200)
        if not 200 <= int(status) < 400:
            continue
        posted = request.get("postData") or {}
        body, media_type = posted.get("text"), posted.get("mimeType") or ""
        if not body and posted.get("params"):
            fields = ((it["name"], it.get("value", UNSET)) for it in posted["params"])
            body, media_type = form(fields, multipart="multipart" in media_type)
        headers = ((it["name"], it["value"]) for it in request.get("headers") or ())
        url, body = request["url"].replace(MASK, UNSET), body and body.replace(MASK, UNSET)
        yield recording(path, request["method"], url, headers, body, media_type)
