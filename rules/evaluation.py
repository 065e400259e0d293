"""The rule engine: one candidate against one rubric.

Users' functions may be plain or async, and so may the code that calls the engine. It is written
once, as coroutines that make each such call through a `Caller`. With `blocking`, those coroutines
never suspend, so they run without an event loop: `verify` then works inside a notebook's loop, and
an agent is free to call `asyncio.run` itself.
"""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..core.errors import HookError
from .model import CheckResult, Context, Outcome, Rubric, Rule, UndecidedError
from .names import OutputNames
from .scoring import Verdict

if TYPE_CHECKING:
    from .judging import Judge

T = TypeVar("T")
SKIPPED = CheckResult(Outcome.SKIPPED)
PENDING = CheckResult(Outcome.PENDING)


class Caller(Protocol):
    async def __call__(
        self, function: Callable[..., Any], *args: Any, slow: bool = False
    ) -> Any: ...


async def call_async(function: Callable[..., Any], *args: Any, slow: bool = False) -> Any:
    """A slow plain function gets a thread, to keep the event loop free."""
    if slow and not inspect.iscoroutinefunction(function):
        from anyio import to_thread

        result = await to_thread.run_sync(function, *args)
    else:
        result = function(*args)
    return await result if inspect.isawaitable(result) else result


def blocking(work: Callable[[Caller], Coroutine[Any, Any, T]]) -> T:
    """Runs `work` on this thread. Its async callees share one event loop, on another."""
    with ExitStack() as stack:

        @cache
        def portal() -> Any:
            from anyio.from_thread import start_blocking_portal

            return stack.enter_context(start_blocking_portal())

        async def call(function: Callable[..., Any], *args: Any, slow: bool = False) -> Any:
            result = function(*args)
            return portal().call(_wait, result) if inspect.isawaitable(result) else result

        try:
            work(call).send(None)
        except StopIteration as finished:
            outcome: T = finished.value
            return outcome
    raise RuntimeError("A coroutine awaited something other than its caller")


async def _wait(awaitable: Awaitable[T]) -> T:
    return await awaitable


def evaluate(
    rubric: Rubric,
    output: str,
    *,
    context: Any = None,
    sandbox: Any = None,
    judge: "Judge | None" = None,
    prompt: str | None = None,
) -> Verdict:
    """Checks one output. `context` is the caller's data, which checks see as `context.data`."""
    return assess(rubric, output, output_context(output, context, sandbox, judge, prompt))


async def aevaluate(
    rubric: Rubric,
    output: str,
    *,
    context: Any = None,
    sandbox: Any = None,
    judge: "Judge | None" = None,
    prompt: str | None = None,
) -> Verdict:
    """The async form of `evaluate`."""
    return await aassess(rubric, output, output_context(output, context, sandbox, judge, prompt))


def output_context(
    output: str, data: Any, sandbox: Any, judge: "Judge | None", prompt: str | None
) -> Context:
    if not isinstance(output, str):
        raise TypeError(f"An output is a string, not {type(output).__name__}")
    names = OutputNames(output, data)
    context = Context({} if data is None else data, names, sandbox=sandbox, prompt=prompt)
    if judge is not None:
        from .judging import as_grader

        context.judge = as_grader(judge)
    return context


def assess(rubric: Rubric, candidate: str, context: Context) -> Verdict:
    return blocking(lambda call: aassess(rubric, candidate, context, call))


async def aassess(
    rubric: Rubric, candidate: str, context: Context, call: Caller = call_async
) -> Verdict:
    return Verdict.of(rubric, [await run(rule, candidate, context, call) for rule in rubric.rules])


async def run(
    rule: Rule, candidate: str, context: Context, call: Caller = call_async
) -> CheckResult:
    try:
        if not rule.covers(context.endpoint) or (rule.when and not rule.when(candidate, context)):
            return SKIPPED
        return _result(await call(rule.check, candidate, context, slow=rule.slow))
    except Exception as error:
        return _raised(error)


def run_quickly(rule: Rule, candidate: str, context: Context) -> CheckResult:
    """`run` for the timed phase, where the endpoint is known to match and nothing may wait."""
    try:
        if rule.when is not None and not rule.when(candidate, context):
            return SKIPPED
        if rule.slow:
            return PENDING
        result = rule.check(candidate, context)
        return result if type(result) is CheckResult else _result(result)
    except HookError:
        raise
    except Exception as error:
        return _raised(error)


def _result(returned: object) -> CheckResult:
    if isinstance(returned, CheckResult):
        return returned
    if isinstance(returned, bool):
        return CheckResult.passed() if returned else CheckResult.failed("the check returned False")
    raise TypeError(f"a check returns a CheckResult or a bool, not {type(returned).__name__}")


def _raised(error: Exception) -> CheckResult:
    if isinstance(error, UndecidedError):
        return error.result
    return CheckResult(Outcome.ERROR, f"{type(error).__name__}: {error}")
