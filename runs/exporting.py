"""Runs a workflow with the live outputs that the user has asked for."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Protocol

from ..core.errors import needs_extra
from ..core.options import Options
from ..core.progress import Stop, Watcher, Watchers
from ..core.run import Run
from ..reports.metrics.readings import Readings


class _Output(Protocol):
    problem: str

    def finish(self, *, patient: bool) -> None: ...


async def exported(
    work: Callable[[Options, Watcher, Stop], Awaitable[Run]],
    options: Options,
    watcher: Watcher,
    stop: Stop,
) -> Run:
    if not (options.prometheus or options.otlp):
        return await work(options, watcher, stop)
    readings, outputs, run = Readings(), list[_Output](), None
    with ExitStack() as stack:

        def start(output: _Output) -> None:
            outputs.append(output)
            stack.callback(lambda: output.finish(patient=run is not None and not stop.requested))

        if options.prometheus:
            with needs_extra("metrics", "--prometheus"):
                from ..reports.metrics.prometheus import Scraped
            start(Scraped(readings, *options.prometheus))
        if options.otlp:
            with needs_extra("metrics", "--otlp"):
                from ..reports.metrics.otlp import Pushed
            start(Pushed(readings, options.otlp))
        run = await work(options, Watchers(watcher, readings), stop)
        readings.settle()
    problems = [output.problem for output in outputs if output.problem]
    return run.model_copy(update={"warnings": [*run.warnings, *problems]})
