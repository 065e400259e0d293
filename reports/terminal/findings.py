"""Findings on one screen: errors first, in as much detail as fits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from rich.console import Console
from rich.text import Text

from ...core.run import Finding, Run
from .. import outline
from ..text import plain, some
from .layout import COLOURS, clipped, hanging, line, more, room, span

_INDENT = " " * 8
_LONGEST_CURL = 600
_FEWEST_ERRORS = 8

# How much is said of a finding.
_ONE_LINE, _CAUSE, _CURL, _FIX = range(4)


def finding_list(run: Run, console: Console, height: int | None) -> list[Text]:
    """Within about `height` lines, or all there is to say when that is None."""
    groups = outline.grouped_findings(run)
    if height is None:
        return _join([_listed(run, console, name, found, _FIX) for name, found in groups.items()])
    errors, warnings = groups.get("error", []), groups.get("warning", [])
    minor = [
        text for name in ("note", "accepted") for text in _counted(console, name, groups.get(name))
    ]

    def attempts() -> Iterator[list[Text]]:
        by_kind = _by_kind(console, warnings)
        for detail in (_FIX, _CURL, _CAUSE, _ONE_LINE) if len(errors) <= height else ():
            first = _listed(run, console, "error", errors, detail)
            if len(warnings) <= height:
                yield _join([first, _listed(run, console, "warning", warnings, _CAUSE), minor])
            yield _join([first, by_kind, minor])

    for lines in attempts():
        if sum(1 + (text.cell_len - 1) // console.width for text in lines if text) <= height:
            return lines
    rest = _join([_by_kind(console, warnings), minor])
    most = max(height - len(rest) - 3, _FEWEST_ERRORS)
    return _join([_listed(run, console, "error", errors, _ONE_LINE, most), rest])


def finding_in_full(run: Run, finding: Finding, console: Console) -> list[Text]:
    facts = [finding.severity, finding.kind, finding.tier, "accepted" * finding.accepted]
    lines = [
        *_entry(run, console, finding, _CAUSE),
        line(_INDENT, span(" · ".join(filter(None, facts)), "dim")),
        *_advice(run, console, finding),
    ]
    if request := finding.request:
        start = f"{request.method} {request.target}"
        lines += _message("Request", start, request.headers, request.body)
    if response := finding.response:
        start = str(response.status or "No answer")
        lines += _message("Response", start, response.headers, response.body)
    return [*lines, Text(), span("Reproduce", "bold"), Text(plain(finding.curl, lines=True))]


def _join(blocks: list[list[Text]]) -> list[Text]:
    return [text for block in blocks if block for text in (Text(), *block)][1:]


def _heading(group: str, count: int) -> Text:
    return span(outline.group_size(group, count), f"bold {COLOURS[group]}")


def _listed(
    run: Run,
    console: Console,
    group: str,
    found: list[Finding],
    detail: int,
    most: int | None = None,
) -> list[Text]:
    if not found:
        return []
    lines = [_heading(group, len(found))]
    shown = _one_an_endpoint_first(found, most) if most else found
    for finding in shown:
        lines += _entry(run, console, finding, detail)
    if len(shown) < len(found):
        lines.append(more(len(_INDENT), len(found) - len(shown)))
    return lines


def _one_an_endpoint_first(found: list[Finding], most: int) -> list[Finding]:
    """So that one broken endpoint, or one kind of fault, does not crowd out the others."""
    kinds = {finding.kind: finding for finding in reversed(found)}
    endpoints = {finding.endpoint: finding for finding in found}
    preferred = [*kinds.values(), *reversed(endpoints.values()), *found]
    chosen = list(dict.fromkeys(finding.id for finding in preferred))[:most]
    return [finding for finding in found if finding.id in chosen]


def _entry(run: Run, console: Console, finding: Finding, detail: int) -> list[Text]:
    colour = COLOURS[outline.group_of(finding)]
    lead = span(f"{finding.id:<6}  ", "dim")
    endpoint, title = span(finding.endpoint, "bold"), outline.title_of(finding)
    if detail == _ONE_LINE:
        if finding.kind == "server_error" and finding.response and finding.cause:
            title = str(finding.response.status)  # the cause says more than the reason phrase
        text = line(lead, endpoint, "  ", span(title, colour), "  ", finding.cause)
        return [clipped(text, room(console))]
    times = span(f"  ×{finding.count:,}" * (finding.count > 1), "dim")
    lines = hanging(console, lead, line(endpoint, "  ", span(title, colour), times))
    if finding.cause:
        lines += hanging(console, _INDENT, finding.cause)
    if detail >= _FIX:
        lines += _advice(run, console, finding)
    if detail >= _CURL and 0 < len(finding.curl) <= _LONGEST_CURL:
        lines.append(line(_INDENT, Text(plain(finding.curl, lines=True), "cyan")))
    return lines


def _advice(run: Run, console: Console, finding: Finding) -> list[Text]:
    if not (diagnosis := outline.diagnosis_of(run, finding)):
        return []
    source = " (LLM)" * (diagnosis.source == "llm")
    said = {"Fix": diagnosis.fix}
    if source or not finding.cause:
        said = {"Cause": diagnosis.cause, **said}
    return [
        text
        for label, words in said.items()
        if words
        for text in hanging(console, _INDENT, line(span(f"{label}{source}: ", "dim"), words))
    ]


def _kinds(found: list[Finding]) -> dict[str, list[Finding]]:
    kinds = defaultdict(list)
    for finding in found:
        kinds[finding.kind].append(finding)
    return kinds


def _by_kind(console: Console, warnings: list[Finding]) -> list[Text]:
    lines = [_heading("warning", len(warnings))] if warnings else []
    for kind, found in _kinds(warnings).items():
        names = list(dict.fromkeys(finding.endpoint for finding in found))
        lead = line(span(f"{len(found):>6,}  ", "dim"), span(kind, "yellow"), "  ")
        options = [some(names, most) for most in (3, 2, 1)]
        fitting = (text for text in options if lead.cell_len + len(text) <= console.width)
        lines.append(clipped(line(lead, next(fitting, options[-1])), room(console)))
    return lines


def _counted(console: Console, group: str, found: list[Finding] | None) -> list[Text]:
    if not found:
        return []
    kinds = ", ".join(f"{len(same):,} {kind}" for kind, same in _kinds(found).items())
    return hanging(console, line(_heading(group, len(found)), "  "), span(kinds, "dim"))


def _message(title: str, start: str, headers: Mapping[str, str], body: str | None) -> list[Text]:
    rows = [span(start), *(span(f"{name}: {value}", "dim") for name, value in headers.items())]
    if body:
        rows += [Text(), *map(Text, plain(body, lines=True).split("\n"))]
    return [Text(), span(title, "bold"), *(line(span("│ ", "dim"), row) for row in rows)]
