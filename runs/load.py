"""`rubric run`: reach every operation, load it, and judge it against the thresholds."""

from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.run import Run
from ..engine.execute import check_load
from .loading.timed import Timed
from .record import record
from .session import open_session


async def run_load(options: Options, watcher: Watcher, stop: Stop) -> Run:
    check_load(options.load, workers=options.workers, scheduler=options.scheduler)
    async with open_session(options, watcher, stop) as session:
        timed = Timed(session)
        await timed.prepare()
        tally = await timed.run(timed.plan)
        await timed.follow_up()
    return await record(session, "run", tally, timed.origins)
