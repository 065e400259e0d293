"""What a `--hooks` file uses: four decorators, and the types that their functions take.

An `endpoint` is a pattern that is searched in names such as `POST /orders/{id}/pay`.
"""

import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar, overload

__all__ = ["Headers", "Request", "Response", "User", "before", "check", "login", "value"]


class Headers(MutableMapping[str, str]):
    """Names match in any case."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._pairs = {name.lower(): (name, text) for name, text in pairs}

    def __getitem__(self, name: str) -> str:
        if name.lower() not in self._pairs:
            raise KeyError(name)
        return self._pairs[name.lower()][1]

    def __setitem__(self, name: str, text: str) -> None:
        self._pairs[name.lower()] = name, text

    def __delitem__(self, name: str) -> None:
        del self._pairs[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._pairs.values())

    def __len__(self) -> int:
        return len(self._pairs)


@dataclass(repr=False)
class Request:
    endpoint: str
    method: str
    origin: str
    target: str  # the path and the query, percent-encoded
    headers: Headers
    body: bytes = b""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def url(self) -> str:
        return self.origin + self.target

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True, repr=False)
class Response:
    request: Request
    status: int
    headers: Headers
    body: bytes
    latency_ms: float

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class User:
    """From `--username` and `--password`, or from a line of `--users`."""

    origin: str
    username: str = ""
    password: str = field(default="", repr=False)


_Given: TypeAlias = Mapping[str, str]
_Login = TypeVar("_Login", bound=Callable[[User], _Given | Awaitable[_Given]])
_Value = TypeVar("_Value", bound=Callable[[], object])
_Before = TypeVar("_Before", bound=Callable[[Request], None])
_Check = TypeVar("_Check", bound=Callable[[Response], bool | str | None])
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Use:
    """What a decorator says of its function."""

    kind: Literal["login", "value", "before", "check"]
    endpoint: str = ""
    name: str = ""
    failures: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.endpoint, str) or not isinstance(self.name, str):
            raise TypeError(f'hooks.{self.kind} takes text, as in @hooks.{self.kind}("...")')

    def __call__(self, function: _Function) -> _Function:
        vars(function).setdefault("rubric_uses", []).append(self)
        return function


def login(function: _Login) -> _Login:
    """Returns the headers that make a request this user's. Called again when they lapse."""
    return Use("login")(function)


def value(name: str, endpoint: str = "") -> Callable[[_Value], _Value]:
    """Returns the value of this parameter or field, anew for each request."""
    return Use("value", endpoint, name)


@overload
def before(endpoint: _Before, /) -> _Before: ...
@overload
def before(endpoint: str = "") -> Callable[[_Before], _Before]: ...
def before(endpoint: Any = "") -> Any:
    """Changes a request in place, when all else is in it."""
    return Use("before")(endpoint) if callable(endpoint) else Use("before", endpoint)


@overload
def check(endpoint: _Check, /) -> _Check: ...
@overload
def check(endpoint: str = "", *, failures: bool = False) -> Callable[[_Check], _Check]: ...
def check(endpoint: Any = "", *, failures: bool = False) -> Any:
    """Fails a 2xx answer, or with `failures` any, by an assertion, False or a sentence."""
    return Use("check")(endpoint) if callable(endpoint) else Use("check", endpoint, "", failures)
