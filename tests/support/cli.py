"""Runs the `rubric` command: in this process for speed, or as a child for signals and terminals."""

import contextlib
import io
import subprocess
import sys
from dataclasses import dataclass

from rubric.cli.main import main

COMMAND = [sys.executable, "-m", "rubric"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


def rubric(*args):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(arg) for arg in args])
        except SystemExit as exit:
            return Result(exit.code, out.getvalue(), err.getvalue())


@contextlib.contextmanager
def started(*args, **popen):
    """The command as a child process, with its output and errors on one pipe."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*COMMAND, *map(str, args)], text=True, **pipes | popen) as process:
        try:
            yield process
        finally:
            process.kill()
