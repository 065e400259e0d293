"""The functions of a `--hooks` file, and the one way in which they are called."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..core.errors import HookError, UsageError
from ..core.operation import Json
from ..core.target import HookFile
from ..hooks import Headers, Request, Response, Use
from .model import CUT_SHORT, CheckResult, Context, Rubric, Rule
from .patterns import compile_pattern
from .user_code import execute, line_of

_ARGUMENTS = {"login": ["user"], "value": [], "before": ["request"], "check": ["response"]}


@dataclass(frozen=True)
class Hook:
    use: Use
    function: Callable[..., Any]
    name: str
    file: str

    @property
    def place(self) -> str:
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        is_here = code is not None and code.co_filename == self.file
        return f"{self.file}, line {code.co_firstlineno}" if code and is_here else self.file

    def covers(self, endpoint: str) -> bool:
        return compile_pattern(self.use.endpoint).search(endpoint) is not None


class Hooks:
    def __init__(self, file: HookFile) -> None:
        self.path = file.path
        self.error: HookError | None = None  # the first, which ends the run
        self.secrets: set[str] = set()  # that they have put into requests
        folder = os.path.dirname(os.path.abspath(file.path))
        sys.path += [] if folder in sys.path else [folder]  # for the modules beside it
        try:
            names = vars(execute(file.code, file.path))
        except ValueError as error:
            raise HookError(str(error), "Nothing was sent.") from None
        found = {id(it): (name, it) for name, it in reversed(names.items()) if callable(it)}
        self.every = [
            Hook(use, function, name, file.path)
            for name, function in reversed(found.values())
            for use in getattr(function, "__dict__", {}).get("rubric_uses", ())
        ]
        self._check_forms()

    def of_kind(self, kind: str) -> list[Hook]:
        return [hook for hook in self.every if hook.use.kind == kind]

    def check_endpoints(self, endpoints: Sequence[str]) -> None:
        for hook in self.every if endpoints else ():
            if not any(map(hook.covers, endpoints)):
                raise UsageError(
                    f"{hook.place}: no endpoint matches {hook.use.endpoint!r}.",
                    f"It is a pattern, searched in names such as {endpoints[0]!r}.",
                )

    @contextmanager
    def blaming(self, hook: Hook) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise self.failure(hook, error) from None

    def failure(self, hook: Hook, error: BaseException) -> HookError:
        line = line_of(error, self.path)
        place = f"{self.path}, line {line}" if line else hook.place
        said = f"{type(error).__name__}: {error}".removesuffix(": ")
        what = f"raised {said}" if line else f"failed: {error}"
        self.error = self.error or HookError(f"{place}: the hook {hook.name} {what}")
        return self.error

    def _check_forms(self) -> None:
        if not self.every:
            raise UsageError(
                f"{self.path} has no hook.",
                "Write `from rubric import hooks`, and put @hooks.before, @hooks.value(NAME),"
                " @hooks.check or @hooks.login above a function.",
            )
        for hook in self.of_kind("login")[1:]:
            raise UsageError(f"{hook.place}: this is a second login hook.", "Keep one.")
        for hook in self.every:
            kind, arguments = hook.use.kind, _ARGUMENTS[hook.use.kind]
            try:
                compile_pattern(hook.use.endpoint)
                inspect.signature(hook.function).bind(*arguments)
                if kind != "login" and inspect.iscoroutinefunction(hook.function):
                    raise ValueError("only a login hook may be async")
            except (TypeError, ValueError) as error:
                raise UsageError(
                    f"{hook.place}: {hook.name} cannot be a {kind} hook: {error}.",
                    f"Its form is: def {hook.name}({', '.join(arguments)})",
                ) from None


@lru_cache(maxsize=8)
def load_hooks(file: HookFile) -> Hooks:
    return Hooks(file)


@dataclass(frozen=True)
class Supplier:
    """A value hook, in a form that can be sent to a worker."""

    file: HookFile
    name: str  # the function's

    def __call__(self) -> Json:
        hooks = load_hooks(self.file)
        hook = next((it for it in hooks.of_kind("value") if it.name == self.name), None)
        if hook is None:
            raise HookError(f"{hooks.path} has no value hook {self.name}, which the run used.")
        with hooks.blaming(hook):
            value = hook.function()
            if value is None:
                raise TypeError("it returned no value")
            return (
                value if type(value) in (str, int) else json.loads(json.dumps(value, default=str))
            )


def checks_in(file: HookFile, origin: str) -> Rubric:
    """The check hooks, as rules."""
    hooks, uses = load_hooks(file), dict[str, list[Hook]]()
    for hook in hooks.of_kind("check"):
        uses.setdefault(hook.name, []).append(hook)
    rules = (_rule(hooks, alike, origin, file.code) for alike in uses.values())
    return Rubric(os.path.basename(file.path), tuple(rules))


def _rule(hooks: Hooks, uses: list[Hook], origin: str, code: str) -> Rule:
    hook, failures = uses[0], any(it.use.failures for it in uses)

    def applies(text: str, context: Context) -> bool:
        return failures or 200 <= context.names["status"] < 300

    def check(text: str, context: Context) -> CheckResult:
        if context.cut:
            return CUT_SHORT
        with hooks.blaming(hook):
            try:
                said = hook.function(_response(context, origin))
            except AssertionError as error:
                return CheckResult.failed(str(error) or _statement(error, hooks.path, code))
            if said is None or said is True:
                return CheckResult.passed()
            if not isinstance(said, str | bool):
                raise TypeError(f"it must return a bool or a sentence, not {type(said).__name__}")
            return CheckResult.failed(str(said or "") or f"{hook.name} returned {said!r}")

    endpoint = "|".join(f"(?:{it.use.endpoint})" for it in uses) if uses[1:] else hook.use.endpoint
    return Rule(hook.name, hook.name, check, required=True, when=applies, endpoint=endpoint or None)


def _statement(error: AssertionError, path: str, code: str) -> str:
    line = line_of(error, path) or 1
    return f"line {line}: {code.split(chr(10))[line - 1].strip()}"


def _response(context: Context, origin: str) -> Response:
    answer = context.data.response
    sent = answer.request
    request = Request(
        context.endpoint or "",
        sent.method,
        origin,
        sent.target,
        Headers(sent.headers),
        sent.body or b"",
    )
    headers = Headers(answer.headers.items())
    return Response(request, answer.status, headers, answer.body, answer.latency_ms)
