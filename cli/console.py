"""The command line's own messages, and its questions for a person at a terminal."""

import getpass
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.text import Text

from ..core.text import plain


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit here. After `| head`, a run must still clean up and save its report."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def make_console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def say(text: str = "", style: str = "") -> None:
    make_console().print(Text(plain(text, lines=True), style), soft_wrap=True)


def warn(text: str) -> None:
    message = Text.assemble(("Warning: ", "bold yellow"), plain(text, lines=True))
    make_console(stderr=True).print(message, soft_wrap=True)


def notify(text: str) -> None:
    """On standard error, so that it is seen when the output is JSON for a program."""
    make_console(stderr=True).print(Text(plain(text), "yellow"), soft_wrap=True)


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
