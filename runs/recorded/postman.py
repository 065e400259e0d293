"""The requests of a Postman collection, version 2.0 or 2.1. Its scripts are not run."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from ...core.case import UNSET, dig
from ...core.operation import Json
from ...core.secret_shapes import is_secret_name
from ...core.template import as_text
from .recording import Recording, form, recording

_VARIABLE = re.compile(r"\{\{([^{}]*)\}\}")
# A string is matched so that what is inside it is left alone.
_NOT_JSON = re.compile(rf'"(?:[^"\\]|\\.)*+"|(//[^\n]*|/\*.*?\*/)|({UNSET})', re.DOTALL)
_DEEPEST_VARIABLE = 3
_LONGEST = 10 << 20


def read_postman(
    folder: Json, path: str, outer: Mapping[str, str] | None = None
) -> Iterator[Recording]:
    variables = {**(outer or {}), **dict(_enabled(folder.get("variable")))}
    variables |= dict.fromkeys(_secret_variables(folder, variables), UNSET)
    if "request" in folder:
        yield _request(folder["request"], path, variables)
    for item in folder.get("item") or ():
        yield from read_postman(item, path, variables)


def _secret_variables(folder: Json, names: Iterable[str]) -> Iterator[str]:
    """Those that the file marks as secret or logs in with, and those that are named as such."""
    yield from filter(is_secret_name, names)
    yield from (it.get("key") for it in folder.get("variable") or () if it.get("type") == "secret")
    for holder in (folder, folder.get("request")):
        yield from _VARIABLE.findall(json.dumps(dig(holder, ("auth",)), default=str))


def _request(request: Json, path: str, variables: Mapping[str, str]) -> Recording:
    def filled(text: str) -> str:
        for _ in range(_DEEPEST_VARIABLE):
            text = _VARIABLE.sub(lambda found: variables.get(found[1]) or UNSET, text[:_LONGEST])
        return text

    def pairs(listed: Json) -> list[tuple[str, str]]:
        return [(filled(name), filled(text)) for name, text in _enabled(listed)]

    request = {"url": request} if isinstance(request, str) else request
    given, media_type = request.get("body") or {}, ""
    mode = "" if given.get("disabled") else given.get("mode")
    body = filled(given.get("raw") or "") if mode == "raw" else None
    if body and body.lstrip()[:1] in ("{", "[", "/"):
        body = _NOT_JSON.sub(lambda it: "" if it[1] else f'"{UNSET}"' if it[2] else it[0], body)
        media_type = "application/json"
    elif mode in ("urlencoded", "formdata"):
        body, media_type = form(pairs(given.get(mode)), multipart=mode == "formdata")
    url, headers = filled(_url(request.get("url") or "")), pairs(request.get("header"))
    return recording(path, request.get("method") or "GET", url, headers, body, media_type)


def _url(url: Json) -> str:
    url = {"raw": url} if isinstance(url, str) else url
    text = url.get("raw") or ""
    if url.get("path"):
        path = url["path"] if isinstance(url["path"], str) else "/".join(url["path"])
        query = "&".join(map("=".join, _enabled(url.get("query"))))
        text = f"/{path.lstrip('/')}?{query}".removesuffix("?")
    named = dict(_enabled(url.get("variable")))
    return re.sub(r"(?<=/):(\w+)", lambda it: quote(named.get(it[1]) or UNSET, safe="{}$"), text)


def _enabled(listed: Json) -> Iterator[tuple[str, str]]:
    for entry in listed if isinstance(listed, list) else ():
        if not entry.get("disabled") and entry.get("key"):
            value = UNSET if entry.get("type") == "file" else entry.get("value")
            yield entry["key"], "" if value is None else as_text(value)
