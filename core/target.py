"""Where requests go, and as whom."""

import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from .routes import Routes

STREAM_SECONDS = 3.0


@dataclass(frozen=True)
class HookFile:
    """It travels as text, and each process runs it once for each run."""

    path: str
    code: str = field(repr=False)
    run: str = field(default_factory=lambda: secrets.token_hex(8))
    routes: Routes = field(default_factory=Routes, compare=False, repr=False)


@dataclass(frozen=True, repr=False)
class Credentials:
    """Added to every request. Each replaces a generated header, pair or cookie of its name."""

    headers: tuple[tuple[str, str], ...] = ()
    query: tuple[tuple[str, str], ...] = ()
    cookies: tuple[tuple[str, str], ...] = ()
    others: tuple[tuple[str, "Credentials"], ...] = ()  # for templates that name another user
    is_signed: bool = True  # by the user's hooks, which hold keys that a stranger has not

    def of(self, user: str) -> "Credentials":
        return dict(self.others)[user] if user else self


@dataclass(frozen=True)
class Transport:
    """How to connect. A proxy or an app leaves the fast path for httpx."""

    timeout: float = 10.0  # for a whole exchange
    allow_self_signed: bool = False
    ca_file: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    http2: bool = False
    proxy: str | None = field(default=None, repr=False)
    app: Any = None  # an ASGI application, called in this process
    resolve: tuple[tuple[str, int, tuple[str, ...]], ...] = ()  # a host and port, and its addresses
    stream_seconds: float | None = None  # that a stream is read for, if the user says
    trace: bool = False
    hooks: HookFile | None = None

    @property
    def fast(self) -> bool:
        return not self.proxy and self.app is None


@dataclass(frozen=True)
class Target:
    origin: str  # scheme://host[:port], and the only place that traffic goes
    transport: Transport = Transport()
    credentials: Credentials = Credentials()

    @property
    def secure(self) -> bool:
        return self.origin.startswith("https:")

    @property
    def host(self) -> str:
        """In ASCII, and without the brackets of an IPv6 address."""
        host = urlsplit(self.origin).hostname or ""
        return host if host.isascii() else host.encode("idna").decode()

    @property
    def port(self) -> int:
        return urlsplit(self.origin).port or (443 if self.secure else 80)

    @property
    def authority(self) -> str:
        """The value of the Host header."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == (443 if self.secure else 80) else f"{host}:{self.port}"

    @property
    def addresses(self) -> tuple[str, ...]:
        """Those that the user gave for it, in place of the ones that its name has."""
        given = {host: it for host, port, it in self.transport.resolve if port == self.port}
        return given.get(self.host) or given.get("*", ())
