"""A suite's run, and a comparison of two, as Markdown for a pull request or a CI summary."""

from ...core.evals import BEST_SCORE, EvalRun
from ..markdown import bullets, code, joined, prose, section, table
from . import words
from .compare import EvalComparison


def render_eval_markdown(run: EvalRun) -> str:
    criteria, figures = words.criteria(run), words.figures(run)
    rows = [
        [
            scenario.status,
            code(scenario.id),
            *(words.mark_text(scenario.criterion(it.name)) for it in criteria),
            *(prose(text(scenario)) for text in figures.values()),
        ]
        for scenario in sorted(run.scenarios, key=lambda it: it.passed)
    ]
    header = ["Status", "Scenario", *(prose(it.name) for it in criteria), *figures]
    costs = [f"Agent: {run.agent}, {words.agent_cost(run)}", f"Judge: {words.judge_cost(run)}"]
    return joined(
        [
            f"## Suite {run.result}: {prose(run.suite)}",
            f"{words.outcome(run)}. Score {words.mean_text(run.score)} of {BEST_SCORE}.",
            bullets(map(prose, costs)),
            *section("Why", bullets(map(prose, words.reasons(run)))),
            *section("Scenarios", table(header, rows, 2)),
            *section("Warnings", bullets(map(prose, run.warnings))),
        ]
    )


def render_eval_comparison(comparison: EvalComparison) -> str:
    rows = [
        [it.score.verdict, code(it.after.id), it.score.text(2), it.passes]
        for it in sorted(comparison.scenarios, key=lambda it: it.score.verdict != "worse")
    ]
    return joined(
        [
            f"## {comparison.verdict}: {prose(comparison.after.suite)}",
            prose(comparison.outcome),
            bullets(map(prose, comparison.regressions)),
            table(["", "Scenario", "Score", "Passed"], rows, 2),
            *section("Warnings", bullets(map(prose, comparison.warnings))),
        ]
    )
