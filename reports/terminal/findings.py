"""Findings on one screen: errors first and by cause, in as much detail as fits."""

from collections import defaultdict

from rich.console import Console
from rich.text import Text

from ...core.run import Finding, Run
from ...core.text import counted, some
from ..causes import Cause, foremost, grouped_causes, heading
from ..content import group_size
from .entries import INDENT, Entries
from .layout import COLOURS, clipped, hanging, line, room, rows_taken, span

_FEWEST_ERRORS = 8
_MOST_WARNINGS = 3


def finding_list(run: Run, console: Console, source: str, height: int | None) -> list[Text]:
    """Within about `height` lines, or all there is to say when that is None."""
    groups, entries = grouped_causes(run), Entries(run, console, source)
    if height is None:
        return _join(
            *(
                _section(name, causes, [entries.whole(c) + entries.others(c) for c in causes])
                for name, causes in groups.items()
            )
        )
    rest = _join(
        _warnings(groups.get("warning", []), entries, console),
        [text for name in ("note", "accepted") for text in _tally(name, groups.get(name), console)],
    )
    left = height - rows_taken(console, rest) - bool(rest) - 1
    errors = groups.get("error", [])
    return _join(_section("error", errors, _errors(errors, entries, console, left)), rest)


def _errors(causes: list[Cause], entries: Entries, console: Console, left: int) -> list[list[Text]]:
    """Each in brief, and from the top in full while there is room; too many get a line each."""
    blocks = [entries.brief(cause) for cause in causes]
    if (spare := left - sum(rows_taken(console, block) for block in blocks)) >= 0:
        for index, cause in enumerate(causes):
            whole = entries.whole(cause)
            spare -= rows_taken(console, whole) - rows_taken(console, blocks[index])
            if spare < 0:
                break
            blocks[index] = whole
        return blocks
    most = max(left, _FEWEST_ERRORS)
    shown = causes if len(causes) <= most else foremost(causes, most - 1)
    lines = [entries.one_line(cause) for cause in shown]
    if hidden := len(causes) - len(shown):
        lines.append(span(f"{INDENT}… and {counted(hidden, 'more cause')}", "dim"))
    return [lines]


def _warnings(causes: list[Cause], entries: Entries, console: Console) -> list[Text]:
    if len(causes) <= _MOST_WARNINGS:
        return _section("warning", causes, [entries.brief(cause) for cause in causes])
    lines = []
    for kind, found in _kinds(causes).items():
        names = sorted({finding.endpoint for finding in found}, key=lambda name: (len(name), name))
        lead = line(span(f"{len(found):>6,}  ", "dim"), span(kind, "yellow"), "  ")
        options = [some(names, most) for most in (3, 2, 1)]
        fitting = (text for text in options if lead.cell_len + len(text) <= console.width)
        lines.append(clipped(line(lead, next(fitting, options[-1])), room(console)))
    return _section("warning", causes, [lines])


def _tally(group: str, causes: list[Cause] | None, console: Console) -> list[Text]:
    if not causes:
        return []
    kinds = _kinds(causes)
    size = span(group_size(group, sum(map(len, kinds.values()))), f"bold {COLOURS[group]}")
    words = ", ".join(f"{len(found):,} {kind}" for kind, found in kinds.items())
    return hanging(console, line(size, "  "), span(words, "dim"))


def _kinds(causes: list[Cause]) -> dict[str, list[Finding]]:
    kinds: dict[str, list[Finding]] = defaultdict(list)
    for cause in causes:
        kinds[cause.example.kind] += cause.findings
    return kinds


def _section(group: str, causes: list[Cause], blocks: list[list[Text]]) -> list[Text]:
    if not causes:
        return []
    title = span(heading(group, causes), f"bold {COLOURS[group]}")
    return [title, *(text for block in blocks for text in block)]


def _join(*blocks: list[Text]) -> list[Text]:
    return [text for block in blocks if block for text in (Text(), *block)][1:]
