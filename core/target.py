"""Where requests go, and as whom."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, repr=False)
class Credentials:
    """Added to every request. Each replaces a generated header, pair or cookie of its name."""

    headers: tuple[tuple[str, str], ...] = ()
    query: tuple[tuple[str, str], ...] = ()
    cookies: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Transport:
    """How to connect. HTTP/2, a proxy or an app leaves the fast path for httpx."""

    timeout: float = 10.0  # for a whole exchange
    allow_self_signed: bool = False
    ca_file: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    http2: bool = False
    proxy: str | None = field(default=None, repr=False)
    app: Any = None  # an ASGI application, called in this process


@dataclass(frozen=True)
class Target:
    origin: str  # scheme://host[:port], and the only place that traffic goes
    transport: Transport = Transport()
    credentials: Credentials = Credentials()
