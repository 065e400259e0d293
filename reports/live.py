"""What the user sees while a run goes on: a live table on a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..core.progress import Progress, ProgressRow, Watcher
from ..core.text import counted, millis, number
from .terminal.layout import bar, clipped, grid, line, shortened, span, tally

_REDRAW_SECONDS = 0.2
_LINE_SECONDS = 5.0
_MOST_ROWS = 20
_HEADER = ("Endpoint", "RPS", "p95 ms", "2xx", "4xx", "5xx", "Total")
_FIGURES_WIDTH = 46


@contextmanager
def watch(console: Console, clock: Callable[[], float] = time.monotonic) -> Iterator[Watcher]:
    if not console.is_terminal or console.is_dumb_terminal:
        yield _Lines(console, clock)
        return
    # No refresh thread: progress comes often enough, and a thread would draw over a prompt.
    live = Live(
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    try:
        yield _Table(live, clock)
    finally:
        live.stop()


class _Lines(Watcher):
    """Speaks when the phase changes, and now and then within one."""

    pause = _LINE_SECONDS

    def __init__(self, console: Console, clock: Callable[[], float]) -> None:
        self._console = console
        self._clock = clock
        self._began = self._shown = 0.0
        self._phase = ""

    def note(self, text: str) -> None:
        self._console.print(span(text, "dim"), soft_wrap=True)

    def progress(self, progress: Progress) -> None:
        now = self._clock()
        if not self._phase:  # not before: the user may have been typing a password
            self._began = now
        if progress.phase != self._phase or now - self._shown >= self.pause:
            self._phase, self._shown = progress.phase, now
            minutes, seconds = divmod(int(now - self._began), 60)
            self._show(progress, f"{minutes}:{seconds:02}")

    def _show(self, progress: Progress, elapsed: str) -> None:
        share = "" if progress.share is None else f" {progress.share:.0%}"
        facts = "; ".join(filter(None, [progress.detail, _totals(progress.rows)]))
        text = f"[{elapsed}] {progress.phase}{share}"
        self._console.print(span(f"{text}: {facts}" if facts else text), soft_wrap=True)


class _Table(_Lines):
    pause = _REDRAW_SECONDS

    def __init__(self, live: Live, clock: Callable[[], float]) -> None:
        super().__init__(live.console, clock)
        self._live = live

    def _show(self, progress: Progress, elapsed: str) -> None:
        width, height = self._console.size
        lines = [_status(progress, elapsed)]
        if progress.rows:
            lines += [Text(), *_table(progress.rows, width, min(max(height - 7, 1), _MOST_ROWS))]
        self._live.update(Text("\n").join(clipped(text, width) for text in lines))
        self._live.start()
        self._live.refresh()


def _totals(rows: tuple[ProgressRow, ...]) -> str:
    if not (total := sum(row.total for row in rows)):
        return ""
    return (
        f"{counted(total, 'request')}, {number(sum(row.rps for row in rows))}/s,"
        f" worst p95 {millis(max(row.p95_ms or 0 for row in rows))},"
        f" {sum(row.status_2xx for row in rows):,} 2xx,"
        f" {sum(row.status_4xx for row in rows):,} 4xx,"
        f" {sum(row.status_5xx for row in rows):,} 5xx"
    )


def _status(progress: Progress, elapsed: str) -> Text:
    text = line(span(progress.phase, "bold"), "  ")
    if progress.share is not None:
        text = line(text, bar(progress.share, "cyan"), f" {progress.share:>4.0%}  ")
    return line(text, span(elapsed, "dim"), "  ", progress.detail)


def _table(rows: tuple[ProgressRow, ...], width: int, most: int) -> list[Text]:
    # The troubled ones are chosen, but keep their order, so that rows do not jump about.
    troubled = sorted(rows, key=lambda row: (-row.status_5xx, -(row.p95_ms or 0)))[:most]
    chosen = {row.endpoint for row in troubled}
    shown = [row for row in rows if row.endpoint in chosen]
    cells = [_cells(row, shortened(row.endpoint, width - _FIGURES_WIDTH)) for row in shown]
    whole = ProgressRow(
        endpoint="",
        rps=sum(row.rps for row in rows),
        p95_ms=None,
        status_2xx=sum(row.status_2xx for row in rows),
        status_4xx=sum(row.status_4xx for row in rows),
        status_5xx=sum(row.status_5xx for row in rows),
        total=sum(row.total for row in rows),
    )
    label = f"All {len(rows):,}"
    if hidden := len(rows) - len(shown):
        label += f" ({hidden:,} not shown)"
    cells.append(_cells(whole, label))
    lines = grid(_HEADER, cells, "~>>>>>>", None)
    lines[-1].stylize("bold")
    return lines


def _cells(row: ProgressRow, name: str) -> list[Text]:
    return [
        span(name),
        span(f"{number(row.rps):>6}"),  # wide from the start, so that columns hold still
        span(number(row.p95_ms)),
        tally(row.status_2xx, "green"),
        tally(row.status_4xx, "yellow"),
        tally(row.status_5xx, "bold red"),
        tally(row.total),
    ]
