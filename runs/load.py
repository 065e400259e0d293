"""`rubric run`: reach every operation, load it, and judge it against the thresholds."""

from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.run import Run
from ..engine.execute import check_load
from .loading.choice import sized
from .loading.doubts import settle_doubts
from .loading.timed import Timed
from .record import record
from .session import open_session
from .suite import load_not_sent
from .verdicts import Measured


async def run_load(options: Options, watcher: Watcher, stop: Stop) -> Run:
    check_load(options.load, workers=options.workers, scheduler=options.scheduler)
    async with open_session(options, watcher, stop) as session:
        session.options = sized(session)
        timed = Timed(session)
        await timed.prepare()
        tally = await timed.run(timed.plan)
        unsent = "" if tally.stopped or stop.requested else load_not_sent(tally, session.options)
        further = 0 if unsent else await settle_doubts(timed, tally)
        await timed.follow_up()
    return await record(
        session, Measured("run", tally, timed.origins, shortfall=unsent, further=further)
    )
