"""A request's and an answer's parts with no secret in them, for a record of the traffic."""

from collections.abc import Iterable

from ..core.redaction import MASK, Redactor
from ..core.secret_shapes import CREDENTIAL_NAME, is_secret_name

WINDOW = 4096  # bytes that are redacted beyond a cut, so that it leaves no half secret


def shown_headers(pairs: Iterable[tuple[str, str]], redactor: Redactor) -> list[tuple[str, str]]:
    def is_hidden(name: str) -> bool:
        is_secret = is_secret_name(name) or CREDENTIAL_NAME.search(name) is not None
        return is_secret and name.lower() != "www-authenticate"

    return [
        (redactor.credentials(name), MASK if is_hidden(name) else redactor.secrets(text)[:WINDOW])
        for name, text in pairs
    ]


def shown_body(body: bytes, redactor: Redactor, length: int) -> str:
    return redactor.secrets(body[: length + WINDOW].decode(errors="replace"))[:length]
