"""Runs one client, and watches it from outside: its processes, and the server's count."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

LONGEST = 900  # seconds
_LOOK_EVERY = 0.2
_STEADY = (0.1, 0.9)  # of the run's requests


class Moment(NamedTuple):
    seconds: float
    requests: int  # by the server's count
    cpu: float  # user and system, in the client and all its children


@dataclass
class Trial:
    moments: list[Moment] = field(default_factory=list)  # the last is after the client's exit
    peak_mb: float = 0.0  # of the largest process
    child_peak_mb: float = 0.0

    @property
    def whole(self) -> Moment:
        return self.moments[-1]

    @property
    def steady(self) -> Moment:
        """What was added in the middle of the run, which leaves out starting and ending."""
        low, high = (share * self.whole.requests for share in _STEADY)
        inside = [moment for moment in self.moments if low <= moment.requests <= high]
        if len(inside) < 3 or inside[0].requests == inside[-1].requests:
            raise SystemExit("A run was too short to measure. Raise --seconds.")
        return Moment(*(last - first for first, last in zip(inside[0], inside[-1], strict=True)))


def watch(
    command: Sequence[str], folder: Path, env: dict[str, str], count: Callable[[], int]
) -> Trial:
    trial, before, began = Trial(), count(), time.monotonic()
    with (folder / "output").open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        client = subprocess.Popen(command, cwd=folder, env=env, **streams)
    try:
        while not (ended := os.wait4(client.pid, os.WNOHANG))[0]:
            if time.monotonic() - began > LONGEST:
                raise SystemExit(f"{' '.join(command)} did not end.")
            with suppress(psutil.Error, OSError):  # a process has just ended
                parent = psutil.Process(client.pid)
                children = parent.children(recursive=True)
                requests, now = count() - before, time.monotonic() - began
                cpu = sum(sum(process.cpu_times()[:4]) for process in (parent, *children))
                trial.moments.append(Moment(now, requests, cpu))
                trial.child_peak_mb = max([trial.child_peak_mb, *map(_peak_mb, children)])
            time.sleep(_LOOK_EVERY)
        _, status, usage = ended
        client.returncode = os.waitstatus_to_exitcode(status)
    finally:
        client.kill()
    if client.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{(folder / 'output').read_text()}")
    cpu = usage.ru_utime + usage.ru_stime
    trial.moments.append(Moment(time.monotonic() - began, count() - before, cpu))
    trial.peak_mb = usage.ru_maxrss * 1024 / 1e6
    return trial


def _peak_mb(process: psutil.Process) -> float:
    if (
        "rubric.engine.workers.worker" not in process.cmdline()
    ):  # just forked, it has its parent's pages
        return 0.0
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) * 1024 / 1e6
