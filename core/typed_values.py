"""Values as people type them: `30s`, `1%`, `Name: value`. Each parser raises ValueError."""

import ipaddress
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from .case import Tier
from .plan import Stage
from .thresholds import checked

_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_SECONDS_IN = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_TIME_PART = re.compile(rf"({_NUMBER})\s*(ms|sec|s|min|m|h)\s*", re.IGNORECASE)
_NAME = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"  # an HTTP token
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would read `requests = true` as 1
        raise ValueError("not a number")
    return value


def _time_in(unit: float) -> Callable[[Any], Any]:
    """Reads `1m30s` as a count of `unit` seconds. A bare number already is one."""

    def parse(value: Any) -> Any:
        if isinstance(value, str) and value.strip() and not _TIME_PART.sub("", value.strip()):
            parts = _TIME_PART.findall(value)
            return round(sum(float(n) * _SECONDS_IN[name.lower()] for n, name in parts) / unit, 6)
        return _not_a_switch(value)

    return parse


def _share(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip()[:-1]) / 100
    return _not_a_switch(value)


def listed(value: Any) -> Any:
    """One value where a list is expected is a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _tiers(value: Any) -> Any:
    names = [name.strip().lower() for item in listed(value) for name in str(item).split(",")]
    chosen = {Tier(name.replace("-", "_")) for name in names if name != "all"}
    return [tier for tier in Tier if tier in chosen or "all" in names]


def _stage(value: Any) -> Stage:
    time, level = str(value).split(":")
    stage = Stage(float(_time_in(1)(time)), float(level))
    if not (0 <= stage.seconds < 1e9 and 0 <= stage.level < 1e9):
        raise ValueError("out of range")
    return stage


def _think(value: Any) -> Any:
    """A time, or the two between which it varies: `1s-3s`, `1-3s` or a list."""
    ends = (
        re.split(r"(?<=[\w\s])(?:-|\u2013|\.\.|\bto\b)", value)
        if isinstance(value, str)
        else listed(value)
    )
    if len(ends) == 2 and isinstance(value, str) and re.fullmatch(_NUMBER, ends[0].strip()):
        ends[0] += "".join(unit for _, unit in _TIME_PART.findall(ends[1])[-1:])
    return [*ends, *ends] if len(ends) == 1 else ends


def rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("ends before it begins")
    return ends


def _resolved(value: Any) -> tuple[str, int, list[str]]:
    host, port, addresses = str(value).strip().removeprefix("+").split(":", 2)
    if not host or not 0 < int(port) < 65536:
        raise ValueError("no host and port")
    found = [str(ipaddress.ip_address(it.strip().strip("[]"))) for it in addresses.split(",")]
    return host.lower().encode("idna").decode(), int(port), found


def _listening(value: Any) -> tuple[str, int]:
    host, _, port = str(_not_a_switch(value)).strip().rpartition(":")
    if not 0 < int(port) < 65536:
        raise ValueError("not a port")
    return host.strip("[]") or "127.0.0.1", int(port)


def _http_url(value: str) -> str:
    url = value.strip() if "://" in value else f"http://{value.strip()}"
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("not a URL")
    return url


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError) as error:
        raise ValueError(str(error)) from error
    return value


def header_text(value: str) -> str:
    """Text that can travel in a header. A line break in it would start another header."""
    if _CONTROL.search(value) or not all(ord(character) < 256 for character in value):
        raise ValueError("cannot travel in a header")
    return value


def _pair(text: Any, separator: str) -> tuple[str, str]:
    found = re.fullmatch(rf"\s*({_NAME})\s*{separator}(.*)", str(text), re.DOTALL)
    if not found:
        raise ValueError("not a pair")
    return found[1], header_text(found[2].strip())


def _pair_texts(value: Any, separator: str) -> list[Any]:
    if isinstance(value, dict):
        return [f"{name}{separator}{item}" for name, item in value.items()]
    return list(listed(value))


def _headers(value: Any) -> list[tuple[str, str]]:
    pairs = [_pair(text, ":") for text in _pair_texts(value, ":")]
    if any(name.lower() in ("content-length", "transfer-encoding") for name, _ in pairs):
        raise ValueError("would break the framing of every request")
    return pairs


def cookie_pairs(value: Any) -> list[tuple[str, str]]:
    texts = [part for text in _pair_texts(value, "=") for part in str(text).split(";")]
    return [_pair(text, "=") for text in texts if text.strip()]


def _token_header(value: str) -> str:
    name, template = _pair(value if ":" in value else f"{value}: {{token}}", ":")
    if not template.endswith("{token}"):
        raise ValueError("has no place for the token")
    return f"{name}: {template}"


def _key_place(value: str) -> str:
    if not re.fullmatch(rf"(header|query|cookie):{_NAME}", value):
        raise ValueError("not a place")
    return value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Lower = BeforeValidator(_lower)
Whole: TypeAlias = Annotated[int, BeforeValidator(_not_a_switch)]
Count: TypeAlias = Annotated[Whole, Field(ge=1)]
Number: TypeAlias = Annotated[float, Field(gt=0, lt=1e9), BeforeValidator(_not_a_switch)]
Seconds: TypeAlias = Annotated[float, Field(gt=0, lt=1e9), BeforeValidator(_time_in(1))]
Delay: TypeAlias = Annotated[float, Field(ge=0, lt=1e9), BeforeValidator(_time_in(1))]
Millis: TypeAlias = Annotated[float, Field(gt=0, lt=1e12), BeforeValidator(_time_in(0.001))]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
Tiers: TypeAlias = Annotated[tuple[Tier, ...], Field(min_length=1), BeforeValidator(_tiers)]
Stages: TypeAlias = Annotated[
    tuple[Annotated[Stage, BeforeValidator(_stage)], ...], BeforeValidator(listed)
]
Text: TypeAlias = Annotated[str, Field(min_length=1)]
Texts: TypeAlias = Annotated[tuple[Text, ...], BeforeValidator(listed)]
Patterns: TypeAlias = Annotated[
    tuple[Annotated[Text, AfterValidator(_pattern)], ...], BeforeValidator(listed)
]
Headers: TypeAlias = Annotated[tuple[tuple[str, str], ...], BeforeValidator(_headers)]
Cookies: TypeAlias = Annotated[tuple[tuple[str, str], ...], BeforeValidator(cookie_pairs)]
Token: TypeAlias = Annotated[Text, AfterValidator(str.strip), AfterValidator(header_text)]
TokenHeader: TypeAlias = Annotated[str, AfterValidator(_token_header)]
KeyPlace: TypeAlias = Annotated[str, AfterValidator(_key_place)]
Think: TypeAlias = Annotated[tuple[Delay, Delay], BeforeValidator(_think), AfterValidator(rising)]
Thresholds: TypeAlias = Annotated[
    tuple[Annotated[str, AfterValidator(checked)], ...], BeforeValidator(listed)
]
Resolved: TypeAlias = Annotated[
    tuple[Annotated[tuple[str, int, tuple[str, ...]], BeforeValidator(_resolved)], ...],
    BeforeValidator(listed),
]
Listening: TypeAlias = Annotated[tuple[str, int], BeforeValidator(_listening)]
HttpUrl: TypeAlias = Annotated[str, AfterValidator(_http_url)]
