"""Where a pack lives: `host/name:tag` or `host/name@sha256:…`."""

import re
from dataclasses import dataclass

from ..core.loopback import is_loopback
from .format.model import TAG, PackError

_MACHINE = r"(?P<machine>[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])"
_REGISTRY = rf"(?:(?P<scheme>https?)://)?(?P<host>{_MACHINE}(?::[0-9]{{1,5}})?)"
_WORD = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"{_REGISTRY}/(?P<name>{_WORD}(?:/{_WORD})*)"
    rf"(?::(?P<tag>{TAG}))?(?:@(?P<digest>sha256:[0-9a-f]{{64}}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class PackAddress:
    host: str  # with its port
    scheme: str
    needs_scheme: bool  # to be read back as the same address

    def __str__(self) -> str:
        return self.origin if self.needs_scheme else self.host

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"


@dataclass(frozen=True)
class Reference:
    address: PackAddress
    name: str
    tag: str | None
    digest: str | None

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        digest = f"@{self.digest}" if self.digest else ""
        return f"{self.address}/{self.name}{tag}{digest}"


def parse_address(text: str) -> PackAddress:
    match = re.fullmatch(_REGISTRY, text.strip().rstrip("/"))
    if not match:
        raise PackError(
            "That is not a registry's address.",
            "Give a host with no path or password, such as registry.example.com or localhost:5000.",
        )
    return _address(match)


def match_reference(text: str, default_tag: str = "latest") -> Reference | None:
    match = _REFERENCE.fullmatch(text.strip().removeprefix("oci://"))
    # As in Docker, a first word with no dot or port is part of a name. There is no default host.
    if not match or not (match["scheme"] or _is_plainly_a_host(match["host"])):
        return None
    tag = match["tag"] or (None if match["digest"] else default_tag)
    return Reference(_address(match), match["name"], tag, match["digest"])


def parse_reference(text: str, default_tag: str = "latest") -> Reference:
    if reference := match_reference(text, default_tag):
        return reference
    without_password = re.sub(r"[^/]*@(?=.*/)", "", text)
    raise PackError(
        f"{without_password} is not a reference to a pack in a registry.",
        "Give HOST/NAME:TAG or HOST/NAME@sha256:DIGEST, with no password, the name in lower case"
        " and all 64 digits, such as registry.example.com/acme/api:1.0.0.",
    )


def _address(match: re.Match[str]) -> PackAddress:
    usual = "http" if is_loopback(match["machine"]) else "https"
    scheme = match["scheme"] or usual
    host = match["host"].lower()
    return PackAddress(host, scheme, scheme != usual or not _is_plainly_a_host(host))


def _is_plainly_a_host(word: str) -> bool:
    return "." in word or ":" in word or word == "localhost"
