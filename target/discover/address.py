"""URLs and file names as people type them."""

import ipaddress
import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx

from ...core.errors import UsageError
from ...fuzzer.spec.files import is_url, origin_of

_EXAMPLE = "Give one like http://localhost:8000 or https://api.example.com/v1."
_HOST_FIRST = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+|\[[\w:]+\]|[\w-]*(?=:\d))(:\d+)?([/?#]|$)")
_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+")
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".test", ".lan")


@dataclass(frozen=True)
class Address:
    origin: str
    path: str = ""
    query: str = ""

    @property
    def url(self) -> str:
        if self.query:
            return f"{self.origin}{self.path}?{self.query}"
        return self.origin + self.path


def has_document_name(text: str) -> bool:
    return text.lower().endswith((".json", ".yaml", ".yml"))


def names_file(text: str) -> bool:
    """Whether text that may be a file or a URL is a file, even one that does not exist."""
    text = unwrapped(text)
    if "://" in text:
        return False
    if os.path.isfile(text):
        return True
    is_bare_name = "/" not in text and has_document_name(text)
    return is_bare_name or not _HOST_FIRST.match(text)


def unwrapped(text: str) -> str:
    return text.strip().strip("\"'<>").strip()


def parse_address(typed: str) -> Address:
    text = unwrapped(typed)
    if "://" not in text and (os.path.isfile(text) or has_document_name(text)) and names_file(text):
        raise UsageError(
            f"{text} is a file, and the URL of a running API is needed here.",
            f"Give both: http://localhost:8000 --spec {text}",
        )
    if "@" in re.split("[/?#]", text.rpartition("://")[2])[0]:
        raise UsageError(
            "The URL holds a user name or password, which would end up in reports.",
            "Leave them out, and pass -H 'Authorization: Basic …' or log in with --username.",
        )
    if "://" in text and not is_url(text):
        raise UsageError(f"{text!r} is not an HTTP or HTTPS URL.", _EXAMPLE)
    try:
        if "://" not in text:
            text = re.sub(r"^(?=:\d)", "localhost", text.removeprefix("//"))
            text = f"{_likely_scheme(text)}://{text}"
        url = httpx.URL(text)
        origin = origin_of(f"{url.scheme}://{url.netloc.decode()}")
        if not origin or not _HOST.fullmatch(url.raw_host.decode()) or url.port == 0:
            raise ValueError
    except (ValueError, httpx.InvalidURL):
        raise UsageError(f"{unwrapped(typed)!r} is not a valid URL.", _EXAMPLE) from None
    path, _, query = url.raw_path.decode().partition("?")
    return Address(origin, re.sub("/+", "/", path), query)


def _likely_scheme(text: str) -> str:
    """HTTPS for a public name, so that a credential never falls back to plain text."""
    parts = urlsplit(f"//{text}")
    host = parts.hostname or ""
    if parts.port in (80, 443, 8443):
        return "http" if parts.port == 80 else "https"
    try:
        is_local = not ipaddress.ip_address(host).is_global
    except ValueError:
        is_local = "." not in host or host.endswith(_LOCAL_ENDINGS)
    return "http" if is_local else "https"
