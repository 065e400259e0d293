"""A suite's scores as they come, its result, its history and comparisons, for a terminal."""

from rich.console import Console
from rich.text import Text

from ...core.evals import BEST_SCORE, CriterionScore, EvalRun, ScenarioResult
from ...core.text import cut, moment
from ..terminal.layout import COLOURS, badge, grid, hanging, label, line, listing, room, show, span
from . import words
from .compare import EvalComparison, Shift
from .store import EvalEntry

_MOST_REASONS = 12
_LONGEST_TITLE = 14


class LiveScores:
    """A line for each score and each crash, which reads the same in a CI log."""

    def __init__(self, console: Console, ids: list[str], criteria: list[str]) -> None:
        self._console = console
        self._id_width = max(map(len, ids))
        self._name_width = max(map(len, criteria))

    def score(self, scenario: str, score: CriterionScore) -> None:
        mark = words.mark_in_full(score)
        if score.decided_by == "judge" and score.score is not None and not score.passed:
            mark += f", needs {score.pass_threshold:g}"
        colour = COLOURS[words.mark_tone(score)]
        self._print(scenario, line(f"{score.name:{self._name_width}}  ", span(mark, colour)))

    def scenario(self, result: ScenarioResult) -> None:
        if result.trials:
            colour = COLOURS[words.TONES[result.status]]
            self._print(result.id, span(f"passed {words.passes(result)}", colour))
        elif result.status == "CRASHED":
            self._print(result.id, span("crashed", "red"))

    def _print(self, scenario: str, text: Text) -> None:
        self._console.print(
            line(span(f"{scenario:{self._id_width}}  ", "dim"), text), soft_wrap=True
        )


def print_eval(run: EvalRun, console: Console, *, everything: bool = False) -> None:
    verdict = line(badge(f"SUITE {run.result}", COLOURS[words.TONES[run.result]]), " ")
    score = "" if run.score is None else f". Score {words.mean_text(run.score)} of {BEST_SCORE}"
    reasons = words.reasons(run, everything)
    for block in (
        _table(run, console),
        listing(console, "  - ", reasons, None if everything else _MOST_REASONS),
        [
            *hanging(console, label("Agent", "bold"), f"{run.agent}, {words.agent_cost(run)}"),
            *hanging(console, label("Judge", "bold"), words.judge_cost(run)),
            *listing(console, label("Warning", "yellow"), run.warnings, None),
        ],
        hanging(console, verdict, words.outcome(run) + score),
    ):
        show(console, block)


def _table(run: EvalRun, console: Console) -> list[Text]:
    criteria, figures = words.criteria(run), words.figures(run)
    rows = [
        [
            _status(scenario.status),
            span(scenario.id),
            *(_mark(scenario.criterion(it.name)) for it in criteria),
            *(
                span(text(scenario), "bold" if name == "Score" else "")
                for name, text in figures.items()
            ),
        ]
        for scenario in run.scenarios
    ]
    if not rows:
        return []
    means = [span(words.mean_text(it.mean)) for it in criteria]
    means += [span(words.mean_text(run.score), "bold"), *(Text() for _ in list(figures)[1:])]
    rows.append([Text(), span("Mean", "bold"), *means])
    header = ["", "Scenario", *(cut(it.name, _LONGEST_TITLE) for it in criteria), *figures]
    return grid(header, rows, "<~" + ">" * (len(header) - 2), room(console))


def _mark(score: CriterionScore | None) -> Text:
    return span(words.mark_text(score), COLOURS[words.mark_tone(score)])


def print_eval_history(entries: list[EvalEntry], console: Console) -> None:
    rows = [
        [
            span(entry.id, "bold"),
            span(moment(entry.started_at)),
            _status(entry.result),
            span(f"{entry.suite}: {entry.outcome}"),
            span(words.mean_text(entry.score)),
        ]
        for entry in entries
    ]
    show(
        console, grid(["Eval", "Started", "Result", "Suite", "Score"], rows, "<<<~>", room(console))
    )


def print_eval_comparison(comparison: EvalComparison, console: Console) -> None:
    rows = [
        [
            span(change.score.verdict, COLOURS[change.score.verdict]),
            span(change.after.id),
            *(_shift(mark, comparison.digits) for mark in change.marks),
            _shift(change.score, 2),
            *([span(change.passes)] if comparison.is_repeated else []),
        ]
        for change in comparison.scenarios
    ]
    means = [_shift(it, 2) for it in (*comparison.criteria.values(), comparison.score)]
    rows.append([Text(), span("Mean", "bold"), *means])
    header = ["", "Scenario", *(cut(name, _LONGEST_TITLE) for name in comparison.criteria), "Score"]
    if comparison.is_repeated:
        header.append("Passed")
        rows[-1].append(Text())
    verdict = line(badge(comparison.verdict, "red" if comparison.regressions else "green"), " ")
    for block in (
        _side(console, "Before", comparison.before) + _side(console, "After", comparison.after),
        grid(header, rows, "<~" + ">" * (len(header) - 2), room(console)),
        listing(console, label("Warning", "yellow"), comparison.warnings, None),
        [
            *hanging(console, verdict, comparison.outcome),
            *listing(console, "  - ", comparison.regressions, None),
        ],
    ):
        show(console, block)


def _side(console: Console, name: str, run: EvalRun) -> list[Text]:
    facts = f"{moment(run.started_at)}  {run.suite}  {run.agent}, {words.agent_cost(run)}"
    return hanging(console, label(name, "bold"), facts)


def _status(status: str) -> Text:
    return span(status, COLOURS[words.TONES[status]])


def _shift(shift: Shift, digits: int) -> Text:
    return span(shift.text(digits), COLOURS[shift.verdict])
