"""Every command that `rubric demo --keep` prints works as printed."""

import shlex
import signal
import subprocess
from itertools import takewhile

import pytest

from support.cli import rubric, started


@pytest.mark.slow
def test_its_commands_work_while_it_stays_up():
    with started("demo", "--keep", "--requests", 400, "--seed", 1) as demo:
        lines = list(takewhile(lambda line: "stays up" not in line, demo.stdout))
        commands = [
            line[line.index("rubric ") :]
            for line in lines
            if "rubric re" in line or "rubric try" in line
        ]
        assert len(commands) >= 4 and any("rubric fuzz http" in line for line in lines)
        curls = [line for line in lines if line.lstrip().startswith(("curl ", "("))]
        for command in commands:
            result = rubric(*shlex.split(command)[1:])
            assert result.code == ("replay" in command), result.text
            assert "INCONCLUSIVE" not in result.out
            curls += [result.out] if "--curl" in command else []
        for curl in curls:
            done = subprocess.run(curl, shell=True, capture_output=True, text=True, check=False)
            assert done.stdout and "401" not in done.stdout.split() and "Stopped" not in done.stderr
        assert curls
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
