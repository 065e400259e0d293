"""Terminals of a chosen size, which keep what is printed."""

import io

from rich.console import Console

from rubric.reports.terminal.run import print_run


def screen(width=80, height=50, terminal=True):
    return Console(
        file=io.StringIO(),
        width=width,
        height=height,
        force_terminal=terminal,
        color_system=None,
        _environ={"TERM": "xterm"},
    )


def shown(run, console=None, **options):
    console = console or screen(terminal=False)
    print_run(run, console, **options)
    return console.file.getvalue()
