"""Two runs, compared, for a terminal or a CI log."""

from rich.console import Console
from rich.text import Text

from ...core.run import Finding, Run
from ...core.text import moment, number, percent, signed, some
from .. import content
from ..causes import causes_of
from ..compare import Comparison, EndpointChange, Movement
from .endpoints import MOST_ROWS
from .layout import COLOURS, badge, grid, hanging, label, line, listing, more, room, show, span

_MOST_LISTED = 8
_WIDE = 110


def print_comparison(comparison: Comparison, console: Console, *, everything: bool = False) -> None:
    most = None if everything else _MOST_LISTED
    colour = "red" if comparison.regressed else "green" if comparison.overlaps else "yellow"
    verdict = line(badge(comparison.verdict, colour), " ")
    new = _described(comparison.after, comparison.new_findings)
    fixed = _described(comparison.before, comparison.fixed_findings)
    for block in (
        _side(console, "Before", comparison.before) + _side(console, "After", comparison.after),
        _table(comparison, console, everything),
        [
            *_names(console, "Added", comparison.added, most),
            *_names(console, "Removed", comparison.removed, most),
            *listing(console, label("New", "red"), new, most),
            *listing(console, label("Fixed", "green"), fixed, most),
        ],
        *(_untried(console, *side, most) for side in comparison.not_compared),
        listing(console, label("Warning", "yellow"), comparison.warnings, None),
        [
            *hanging(console, verdict, comparison.outcome),
            *listing(console, "  - ", comparison.regressions, most),
            *hanging(console, "", span(comparison.criterion, "dim")),
        ],
    ):
        show(console, block)


def _side(console: Console, name: str, run: Run) -> list[Text]:
    facts = [moment(run.started_at), run.url, f"{number(run.summary.overall_rps)} requests/s"]
    if run.capacity:
        facts[-1] = f"capacity {number(run.capacity.max_rate)}/s"
    return hanging(console, label(name, "bold"), "  ".join(facts))


def _table(comparison: Comparison, console: Console, everything: bool) -> list[Text]:
    changes = [c for c in comparison.endpoints if c.before.requests or c.after.requests]
    if not comparison.timed:
        changes = [c for c in comparison.endpoints if c.before.status != c.after.status]
    shown = changes if everything or not console.is_terminal else changes[:MOST_ROWS]
    if not shown:
        return []
    wide = (room(console) or _WIDE) >= _WIDE
    if comparison.timed:
        rows = [_timings(change, wide) for change in shown]
        if overall := comparison.overall:
            name = span("All (typical p50)", "bold")
            rows.append([_verdict(overall.verdict), name, *_latency(overall, wide)])
            rows[-1] += [Text()] * (len(rows[0]) - len(rows[-1]))
        tails = ["Change", "Noise"] if wide else [""]
        header = ["", "Endpoint", "p50 ms", *tails, "p95 ms", *tails, "Errors"]
    else:
        rows = [_statuses(change) for change in shown]
        header = ["Before", "Endpoint", "After"]
    lines = grid(header, rows, "<~" + ">" * (len(header) - 2), room(console))
    if hidden := len(changes) - len(shown):
        lines.append(more(0, hidden))
    return lines


def _statuses(change: EndpointChange) -> list[Text]:
    old, new = (span(r.status, COLOURS[r.status]) for r in (change.before, change.after))
    return [old, span(change.endpoint), new]


def _timings(change: EndpointChange, wide: bool) -> list[Text]:
    errors = change.errors
    text = percent(errors.after)
    if errors.before != errors.after:
        text = f"{percent(errors.before)} → {text}"
    return [
        _verdict(change.verdict),
        span(change.endpoint),
        *_latency(change.p50, wide),
        *_latency(change.p95, wide),
        span(text, _colour(errors.verdict)),
    ]


def _verdict(verdict: str) -> Text:
    return span(verdict, _colour(verdict))


def _colour(verdict: str) -> str:
    return COLOURS.get(verdict, "dim")


def _latency(change: Movement, wide: bool) -> list[Text]:
    share = span(signed(change.share), _colour(change.verdict))
    if not wide:
        return [span(number(change.after)), share]
    both = span(f"{number(change.before)} → {number(change.after):>4}")
    return [both, share, span(change.margin, "dim")]


def _names(console: Console, name: str, endpoints: list[str], most: int | None) -> list[Text]:
    text = some(endpoints, most or len(endpoints))
    return hanging(console, label(name, "bold"), text) if endpoints else []


def _untried(
    console: Console, title: str, run: Run, findings: list[Finding], most: int | None
) -> list[Text]:
    lines = listing(console, "  ", _described(run, findings), most)
    return [*hanging(console, "", span(title, "bold")), *lines]


def _described(run: Run, findings: list[Finding]) -> list[str]:
    lines = []
    for cause in causes_of(run, findings):
        first = cause.example
        where = first.endpoint + cause.and_more
        lines.append(f"{first.id}  {content.group_of(first)}  {where}  {cause.summary}")
    return lines
