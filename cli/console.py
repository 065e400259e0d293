"""The command line's own messages."""

import os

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
