"""One recorded request, whatever its file's format."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlencode

from ...core.exchange import Request
from ...core.template import utf8

FORM = "application/x-www-form-urlencoded"
_BOUNDARY = "rubric-recorded"
_ORIGIN = re.compile(r"^(?:[\w+]+://)?[^/?#]*")  # or a variable that stands for it

Pairs = Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Recording:
    request: Request
    file: str


def recording(
    file: str, method: str, url: str, headers: Pairs, body: str | None, media_type: str = ""
) -> Recording:
    """`media_type` is what the tool would have sent, had no header said."""
    pairs = [(name.strip(), text.strip()) for name, text in headers]
    is_ours = _BOUNDARY in media_type
    pairs = [pair for pair in pairs if not (is_ours and pair[0].lower() == "content-type")]
    if body and media_type and all(name.lower() != "content-type" for name, _ in pairs):
        pairs.append(("Content-Type", media_type))
    target = _ORIGIN.sub("", url.strip().partition("#")[0])
    target = target if target.startswith("/") else f"/{target}"
    return Recording(
        Request(method.upper(), target, tuple(pairs), utf8(body) if body else None), file
    )


def form(fields: Pairs, *, multipart: bool) -> tuple[str, str]:
    """The body and its media type."""
    if not multipart:
        return urlencode(list(fields)), FORM
    head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="%s"\r\n\r\n'
    parts = "".join(f"{head % name}{text}\r\n" for name, text in fields)
    return f"{parts}--{_BOUNDARY}--\r\n", f"multipart/form-data; boundary={_BOUNDARY}"
