"""`rubric capacity`: the highest rate that still meets the thresholds."""

from ..core.options import Options
from ..core.plan import Plan
from ..core.progress import Stop, Watcher
from ..core.run import Run
from ..core.tally import Tally
from ..engine.execute import check_load
from .context import open_context
from .loading.capacity_search import search_capacity
from .loading.timed import Timed
from .results.record import record
from .results.verdicts import Measured


async def run_capacity(options: Options, watcher: Watcher, stop: Stop) -> Run:
    """The endpoints' figures are those of the best step. Every other step counts as set-up."""
    check_load(options.load, workers=options.workers, scheduler=options.scheduler)
    async with open_context(options, watcher, stop) as context:
        timed = Timed(context)
        await timed.prepare()

        async def step(plan: Plan) -> Tally:
            tally = await timed.run(plan, f"{plan.load.rate:,g} {plan.unit} a second")
            tally.stopped = tally.stopped or context.client.abort_reason
            return tally

        capacity, best = None, Tally()
        if not timed.plan.is_empty:
            seconds = options.load.duration or 60.0
            capacity, best, others = await search_capacity(
                timed.plan, step, options.max_rate, seconds, stop
            )
            for other in others:
                best.setup_requests += other.requests + other.setup_requests
                best.cleanup_requests += other.cleanup_requests
        await timed.follow_up()
    measured = Measured(
        "capacity",
        best,
        timed.origins,
        capacity=capacity,
        missed_rates=timed.missed_rates(best),
        unsent_journeys=timed.journeys.unsent,
    )
    return await record(context, measured)
