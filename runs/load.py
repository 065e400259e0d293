"""`rubric run`: reach every operation, load it, and judge it against the thresholds."""

from functools import partial

from ..core.case import Tier
from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.run import Run
from ..engine.execute import check_load
from .checks.access import Access
from .checks.slows_over_time import look_for_slowing
from .context import open_context
from .loading.choice import sized
from .loading.timed import Timed, measure_further
from .results.record import record
from .results.verdicts import Measured, load_not_sent

_CONTROL_SECONDS = 30.0


async def run_load(options: Options, watcher: Watcher, stop: Stop) -> Run:
    check_load(options.load, workers=options.workers, scheduler=options.scheduler)
    async with open_context(options, watcher, stop) as context:
        context.options = sized(context)
        timed = Timed(context)
        await timed.prepare()
        tally = await timed.run(timed.plan)
        unsent = "" if tally.stopped or stop.requested else load_not_sent(tally, context.options)
        look_for_slowing(context, tally)
        rates = timed.missed_rates(tally)  # before more is measured, at another pace
        further = 0 if unsent else await measure_further(timed, tally)
        access = Access(context)
        if Tier.HAPPY not in options.tiers:  # any refusal may have been the request's own fault
            controls = partial(context.dispatcher.each, list(tally.endpoints), access.control)
            await context.within(_CONTROL_SECONDS, controls)
        await timed.follow_up()
    measured = Measured(
        "run",
        tally,
        timed.origins,
        unsent,
        further,
        lost=access.lost(),
        missed_rates=rates,
        unsent_journeys=timed.journeys.unsent,
    )
    return await record(context, measured)
