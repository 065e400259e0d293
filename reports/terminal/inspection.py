"""`rubric inspect` for a person: operations by group, the chains among them, then the problems."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from rich.console import Console
from rich.text import Text

from ...core.text import counted, cut, some
from .layout import clipped, grid, hanging, line, more, room, shortened, show, span

Entry: TypeAlias = Mapping[str, Any]
Remark: TypeAlias = tuple[tuple[str, str], ...]  # texts with their styles, the most useful first

_BUCKETS = {"A": ("green", "no body"), "B": ("blue", "a body"), "C": ("magenta", "needs an ID")}
_TIERS = {"happy_path": "green", "edge_cases": "yellow", "malformed": "red"}
_GROUP_FROM = 16  # operations
_MOST_WARNINGS = 25
_MOST_ALIKE = 3
_LONGEST_SAMPLE = 300
_SAMPLE_INDENT = " " * 14  # clear of the tier's name
_SHORTEST_REMARK = 20  # cut to less, it would say nothing


def print_inspection(report: Entry, console: Console) -> None:
    operations = report["operations"]
    dialect = f"{'Swagger' if report['openapi'].startswith('2') else 'OpenAPI'} {report['openapi']}"
    title = span(report["title"] or "Untitled API", "bold")
    show(console, [line(title, span(f"  {dialect.strip()}, from {report['source']}", "dim"))])
    if "seed" in report:
        for operation in operations:
            show(console, _samples(operation, room(console)))
    elif operations:
        show(console, _table(operations, room(console)))
        show(console, _chains(operations, room(console)))
    show(console, _problems(report, console))
    show(console, _summary(report, console))


def _table(operations: list[Entry], width: int | None) -> list[Text]:
    nouns = {entry["endpoint"]: entry["creates"] for entry in operations}
    groups = defaultdict(list)
    for entry in operations:
        groups[_group(entry) if len(operations) >= _GROUP_FROM else ""].append(entry)
    lines = []
    login_is_usual = 2 * sum(entry["needs_login"] for entry in operations) > len(operations)
    method_width = max(len(entry["method"]) for entry in operations)
    for name, members in groups.items():
        if name:
            lines += [Text(), line(span(name, "bold"), span(f"  {len(members)}", "dim"))]
        rows = [
            [
                span(f" {entry['bucket']}", _BUCKETS[entry["bucket"]][0]),
                span(entry["method"].ljust(method_width)),
                span(entry["path"], "dim" if entry["deprecated"] else ""),
            ]
            for entry in members
        ]
        remarks = iter([_remarks(entry, nouns, login_is_usual) for entry in members])
        lines += _beside(grid((), rows, "<<~", width), remarks, width)
    return lines[1:] if not lines[0] else lines


def _beside(rows: list[Text], remarks: Iterator[Remark], width: int | None) -> Iterator[Text]:
    """Remarks take what room the paths leave: a path is never cut to make way for them."""
    column = min(max(row.cell_len for row in rows), (width or 120) * 3 // 5) + 2
    for row in rows:
        if row.plain[1] != " ":  # else a folded path goes on
            for text, style in next(remarks):
                start = max(column, row.cell_len + 2)
                if text and (not width or start + min(len(text), _SHORTEST_REMARK) <= width):
                    row = line(row, " " * (start - row.cell_len), span(text, style))
        yield clipped(row, width)


def _group(entry: Entry) -> str:
    return str(entry["tags"][0] if entry["tags"] else "/" + entry["path"].split("/")[1])


def _remarks(entry: Entry, nouns: Mapping[str, str | None], login_is_usual: bool) -> Remark:
    needs = dict.fromkeys(
        next(filter(None, map(nouns.get, need["from"])), None) or need["input"].split()[-1]
        for need in entry["needs"]
        if entry["bucket"] == "C"
    )
    login = "login" if entry["needs_login"] else "no login"
    facts = [
        f"needs {some(list(needs), 3)}" if needs else "",
        f"creates {entry['creates']}" if entry["creates"] else "",
        login if entry["needs_login"] != login_is_usual else "",
        "deprecated" if entry["deprecated"] else "",
    ]
    return ("; ".join(filter(None, facts)), "cyan"), (" ".join(entry["summary"].split()), "dim")


def _chains(operations: list[Entry], width: int | None) -> list[Text]:
    """Each supplier of IDs, under the supplier that it needs last."""
    users: Counter[str] = Counter()
    parent = {}
    for entry in operations:
        sources = [need["from"][0] for need in entry["needs"] if need["from"]]
        users.update(dict.fromkeys(sources, 1))
        parent[entry["endpoint"]] = sources[-1] if sources else None
    children = defaultdict(list)
    for source in users:
        children[parent.get(source)].append(source)
    lines, drawn = [], set()
    # After the roots come suppliers that need each other, and so stand under no root.
    pending = [(source, "", "") for source in reversed([*children[None], *users])]
    while pending:
        source, branch, trunk = pending.pop()
        if source not in drawn:
            drawn.add(source)
            lead = span(f"{users[source]:>4}  {branch}", "dim")
            lines.append(line(lead, shortened(source, width - lead.cell_len) if width else source))
            for at, child in enumerate(it for it in reversed(children[source]) if it not in drawn):
                fork, stem = ("├─ ", "│  ") if at else ("└─ ", "   ")
                pending.append((child, trunk + fork, trunk + stem))
    title = line(
        span("Where IDs come from", "bold"), span(", and how many operations use them", "dim")
    )
    return [title, *lines] if lines else []


def _samples(entry: Entry, width: int | None) -> Iterator[Text]:
    yield line(span(entry["endpoint"], "bold"), span(f"  bucket {entry['bucket']}", "dim"))
    for case in entry["cases"]:
        yield clipped(
            line("  ", span(f"{case['tier']:<12}", _TIERS[case["tier"]]), case["why"]), width
        )
        headers = [f"{k}: {v}" for k, v in case["headers"].items() if k.lower() != "accept"]
        for text in (f"{case['method']} {case['target']}", *headers, case["body"]):
            if text:
                yield clipped(line(_SAMPLE_INDENT, span(cut(text, _LONGEST_SAMPLE), "dim")), width)


def _problems(report: Entry, console: Console) -> list[Text]:
    alike = defaultdict(list)
    for warning in report["warnings"]:
        alike[warning.partition(": ")[2]].append(warning)
    lead, lines, shown = span(" ! ", "yellow"), [], 0
    for warnings in alike.values():
        if shown < _MOST_WARNINGS:
            shown += len(warnings[:_MOST_ALIKE])
            lines += [
                part for text in warnings[:_MOST_ALIKE] for part in hanging(console, lead, text)
            ]
    if rest := len(report["warnings"]) - shown:
        lines.append(line(more(3, rest), span(", which --json lists", "dim")))
    for entry in report["operations"]:
        if reason := entry["unusable"] or entry.get("no_happy_case"):
            text = f"{entry['endpoint']} has no valid request: {reason}"
            lines += hanging(console, span(" ✗ ", "red"), text)
    return [span("Problems in the document", "bold"), *lines] if lines else []


def _summary(report: Entry, console: Console) -> Iterator[Text]:
    operations = report["operations"]
    counts = Counter(entry["bucket"] for entry in operations)
    buckets = Text(", ").join(
        line(f"{counts[name]:,} ", span(name, colour), f" ({meaning})")
        for name, (colour, meaning) in _BUCKETS.items()
    )
    total = span(counted(len(operations), "operation"), "bold")
    problems = len(report["warnings"])
    warnings = span(counted(problems, "warning"), "yellow" if problems else "")
    yield from hanging(console, "", line(total, ": ", buckets, "; ", warnings))
    if guarded := sum(entry["needs_login"] for entry in operations):
        yield span(
            f"A login is needed for {'all' if guarded == len(operations) else guarded} of them"
        )
    origin = report["origin"] or "the URL that you give"
    bases = [base for base, _ in Counter(entry["base_path"] for entry in operations).most_common()]
    if any(bases) or (bases and report["origin"]):
        under = f", under {some([base or '/' for base in bases], 4)}" if any(bases) else ""
        yield from hanging(console, "", f"Requests go to {origin}{under}")
    if "seed" in report:
        yield span(
            f"Seed {report['seed']}. A run replaces IDs with those of real resources.", "dim"
        )
    for note in report["notes"]:
        yield from hanging(console, "", span(note, "dim"))
