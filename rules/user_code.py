"""Criteria that run a shell command or Python. `build_rubric` decides whether they may."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from types import ModuleType
from typing import IO

from ..core.errors import UsageError
from .model import Check, CheckResult, Context, Rubric

_TAIL_BYTES = 1000


def shell_check(command: str, expect_exit: int, timeout: float) -> Check:
    """The candidate is the command's standard input, and never part of the command."""

    def check(candidate: str, context: Context) -> CheckResult:
        if context.cut:
            raise ValueError("the response is larger than the 256 KB that are kept for a command")
        # Files, not pipes: a command may read nothing, print without end or leave a child behind.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
            given.write(candidate.encode(errors="replace"))
            given.seek(0)
            status = _run(command, given, printed, timeout)
            if status == expect_exit:
                return CheckResult.passed(f"exit status {status}")
            evidence = f"exit status {status}, not {expect_exit}"
            tail = _last_lines(printed)
        return CheckResult.failed(f"{evidence}: {tail}" if tail else evidence)

    return check


def _run(command: str, given: IO[bytes], printed: IO[bytes], timeout: float) -> int:
    with subprocess.Popen(
        command, shell=True, stdin=given, stdout=printed, stderr=printed, start_new_session=True
    ) as process:
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"the command did not end within {timeout:g} s") from None
        finally:
            if process.returncode is None:
                if sys.platform != "win32":
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                process.kill()


def _last_lines(printed: IO[bytes]) -> str:
    start = max(0, printed.seek(0, os.SEEK_END) - _TAIL_BYTES)
    printed.seek(start)
    if start:
        printed.readline()  # half a line could be half a secret, which redaction would not know
    return printed.read().decode(errors="replace").strip()


class Modules:
    """The Python files of one rubric. Each runs once, however many criteria name it."""

    def __init__(self) -> None:
        self._loaded: dict[str, ModuleType] = {}

    def function(self, code: str, reference: str) -> Check:
        file, _, name = reference.rpartition(":")
        if file not in self._loaded:
            self._loaded[file] = execute(code, file)
        found: Check | None = getattr(self._loaded[file], name, None)
        if not callable(found):
            raise ValueError(f"{file} has no function {name}")
        return found


def rubric_in(code: str, file: str) -> Rubric:
    """The one rubric that a Python file defines."""
    try:
        module = execute(code, file)
    except ValueError as error:
        raise UsageError(str(error)) from None
    found = {id(value): value for value in vars(module).values() if isinstance(value, Rubric)}
    if len(found) != 1:
        raise UsageError(
            f"{file} defines {len(found)} rubrics, and must define one.",
            'Write: rules = rubric("name", Rule("id", "name", check))',
        )
    return found.popitem()[1]


def execute(code: str, file: str) -> ModuleType:
    """Raises ValueError, with the file and line."""
    module = ModuleType(f"rubric_rules_{abs(hash((file, code)))}")
    module.__file__ = file
    sys.modules[module.__name__] = module  # dataclasses and pydantic look their module up
    try:
        exec(compile(code, file, "exec"), vars(module))
    except SyntaxError as error:
        raise ValueError(f"{file}, line {error.lineno}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        line = line_of(error, file) or 1
        raise ValueError(f"{file}, line {line}: {type(error).__name__}: {error}") from None
    return module


def line_of(error: BaseException, file: str) -> int | None:
    """The last line of that file on the way to an error."""
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in reversed(frames) if frame.filename == file), None)
