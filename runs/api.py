"""The Python API. It reads no settings file or variable, prints nothing and saves nothing."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from ..core.errors import RubricError, StoppedError, UsageError, owning_faults
from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.run import Run
from ..core.settings import parse_settings
from .configure import build_options
from .exporting import exported
from .fuzz import run_fuzz
from .lifespan import App, started
from .load import run_load
from .stopping import run_stoppable

_Command: TypeAlias = Literal["run", "fuzz"]

APP_URL = "http://localhost"  # the Host that an application sees, unless `url=` says another
_REPORT_FILES = ("save", "output", "html", "junit", "markdown", "har")
_COMMAND_LINE_ONLY = {*_REPORT_FILES, "baseline", "write_baseline", "tolerance"}


def run(target: str | App, /, **settings: Any) -> Run:
    """Load-test a URL or an ASGI application. Settings have the names of the flags.

    A failed gate is in the result. RubricError means that the test could not run.
    """
    return _blocking("run", target, settings)


def fuzz(target: str | App, /, **settings: Any) -> Run:
    """Fuzz a URL or an ASGI application for `duration`. Otherwise like `run`."""
    return _blocking("fuzz", target, settings)


async def arun(target: str | App, /, **settings: Any) -> Run:
    """`run`, in a running asyncio event loop."""
    return await _execute("run", target, settings, Stop())


async def afuzz(target: str | App, /, **settings: Any) -> Run:
    """`fuzz`, in a running asyncio event loop."""
    return await _execute("fuzz", target, settings, Stop())


def _blocking(command: _Command, target: str | App, settings: Mapping[str, Any]) -> Run:
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        raise UsageError(
            f"rubric.{command}() cannot block a running event loop.",
            f"Use `await rubric.a{command}(...)`.",
        )
    try:
        result = run_stoppable(lambda stop: _execute(command, target, settings, stop), Watcher())
    except StoppedError:  # while the server or the application was starting
        raise KeyboardInterrupt from None
    if result.interrupted:
        raise KeyboardInterrupt  # the clean-up is done, and the caller must stop too
    return result


async def _execute(
    command: _Command, target: str | App, settings: Mapping[str, Any], stop: Stop
) -> Run:
    options = _options(command, target, settings)
    workflow = run_load if command == "run" else run_fuzz
    async with AsyncExitStack() as stack:
        if callable(target):
            app = await stack.enter_async_context(started(target, stop))
            options = replace(options, transport=replace(options.transport, app=app))
        with owning_faults():
            result = await exported(workflow, options, Watcher(), stop)
    if result.own_faults and not result.interrupted:
        raise RubricError(result.own_faults[0], "What the run created has been cleaned up.")
    return result


def _options(command: _Command, target: str | App, settings: Mapping[str, Any]) -> Options:
    for key in settings.keys() & _COMMAND_LINE_ONLY:
        raise UsageError(
            f"{key}= belongs to the command line.", "Use the Run that is returned instead."
        )
    given = {key: _plain(value) for key, value in settings.items() if value is not None}
    if callable(target) and (given.get("workers", 1) != 1 or "scheduler" in given):
        raise UsageError("An application runs in this process alone.", "Serve it, and give a URL.")
    # More processes would import the caller's script again, so they must be asked for.
    defaults = {} if "scheduler" in given else {"workers": 1}
    place = {"url": APP_URL, **given} if callable(target) else {**given, "url": str(target)}
    parsed = parse_settings(defaults | place, lambda spot: f"{spot[-1]}=")
    return build_options(parsed, command)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
