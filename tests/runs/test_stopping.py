import signal

import anyio
import pytest

from rubric.core.errors import TargetError
from rubric.core.progress import Stop, Watcher
from rubric.runs import stopping
from rubric.runs.stopping import run_stoppable


def after(*signals):
    async def work(stop):
        for number in signals:
            signal.raise_signal(number)
        return stop

    return run_stoppable(work, Watcher())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_first_signal_asks_and_the_second_forces(number, monkeypatch):
    monkeypatch.setattr(stopping, "ECHO_SECONDS", -1)
    before = signal.getsignal(number)
    assert after() == Stop()
    assert after(number) == Stop(requested=True)
    assert after(number, number) == Stop(requested=True, forced=True)
    assert signal.getsignal(number) == before


def test_a_signal_passed_on_by_a_wrapper_counts_once(monkeypatch):
    monkeypatch.setattr(stopping, "ECHO_SECONDS", 60)
    assert after(signal.SIGINT, signal.SIGINT) == Stop(requested=True)


def test_work_that_ignores_a_forced_stop_is_cancelled(monkeypatch):
    async def deaf(stop):
        stop.requested = stop.forced = True
        await anyio.sleep_forever()

    monkeypatch.setattr(stopping, "GRACE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run_stoppable(deaf, Watcher())


def test_an_error_arrives_unwrapped():
    async def fail(stop):
        raise TargetError("gone")

    with pytest.raises(TargetError):
        run_stoppable(fail, Watcher())
