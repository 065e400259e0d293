"""Questions for a person at a terminal."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer


def interactive() -> bool:
    """Some CI systems give a job a terminal, with nobody at it."""
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return not in_ci and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def confirm(question: str) -> bool:
    with _interruptible():
        return typer.confirm(question, default=True)


def ask_text(question: str, default: str | None) -> str:
    with _interruptible():
        return str(typer.prompt(question, default=default)).strip()


def ask_secret(question: str, *, strip: bool = True) -> str:
    with _interruptible():
        answer = str(typer.prompt(question, hide_input=True))
    return answer.strip() if strip else answer


@contextmanager
def _interruptible() -> Iterator[None]:
    """During a run, a signal only sets a flag, which nothing would poll while a prompt waits."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, signal.default_int_handler) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
