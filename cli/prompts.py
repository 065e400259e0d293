"""Questions for a person at a terminal."""

import getpass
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
    """Typer shows its question before it turns the echo off, so a quick paste would be seen."""
    answer = ""
    with _interruptible():
        try:
            while not answer:
                answer = getpass.getpass(f"{question}: ")
        except (KeyboardInterrupt, EOFError):
            raise typer.Abort from None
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
