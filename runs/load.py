"""`rubric run`: reach every operation, load it, and judge it against the thresholds."""

from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.run import Run
from ..engine.execute import check_load
from .context import open_context
from .loading.choice import sized
from .loading.doubts import measure_further
from .loading.timed import Timed
from .results.record import record
from .results.suite import load_not_sent
from .results.verdicts import Measured


async def run_load(options: Options, watcher: Watcher, stop: Stop) -> Run:
    check_load(options.load, workers=options.workers, scheduler=options.scheduler)
    async with open_context(options, watcher, stop) as context:
        context.options = sized(context)
        timed = Timed(context)
        await timed.prepare()
        tally = await timed.run(timed.plan)
        unsent = "" if tally.stopped or stop.requested else load_not_sent(tally, context.options)
        further = 0 if unsent else await measure_further(timed, tally)
        await timed.follow_up()
    return await record(
        context, Measured("run", tally, timed.origins, shortfall=unsent, further=further)
    )
