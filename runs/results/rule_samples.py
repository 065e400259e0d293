"""Runs the slow rules, judges and commands, on the responses that the tally kept for them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...core.case import ABSENT, Tier
from ...core.progress import Stop
from ...core.rule_tally import SAMPLE_SIZE, RubricCount, RuleTally, Sampled, Waiting
from ...llm.excerpts import shortened
from ...rules import Context, Outcome, Rubric
from ...rules.evaluation import run
from ...rules.responses import response_context
from ...rules.scoring import UNMET, holds, unanswered
from ..assist.grader import JUDGE_BUDGET, judge_for

if TYPE_CHECKING:
    from ...llm import Llm

MAX_SAMPLED = 100  # in a run, once each group has had its first turn
_LONGEST_FUZZED_REQUEST = 4000  # characters. Beyond that it is filler, and its size says enough
_NO_JUDGE = "Set LLM_PROVIDER and its key, and see the run's warnings. The server may be right."
_NOT_JUDGED = "For a long answer, raise LLM_TOKEN_BUDGET or max_chars. The server may be right."


@dataclass
class SampleOutcome:
    """What the samples add to the tally, by rubric and endpoint."""

    # The misses that a sample stands for: one of five in a group of 1,000 counts as 200.
    missed: Counter[tuple[int, str]] = field(default_factory=Counter)
    # Why responses could not be checked, when the verdict hung on that.
    unchecked: dict[tuple[int, str], str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Group:
    key: tuple[int, str]
    rubric: Rubric
    count: RubricCount
    outcomes: tuple[str, ...]
    waiting: Waiting
    decided: int = 0
    missed: int = 0
    # A judge's failure on a response whose verdict hung on it: rule, evidence, response.
    silence: tuple[int, str, Sampled] | None = None
    # The failures that a response brought about, by its length or by what it says. Leaving those
    # out of the sample, as an outage's are, would pass just the responses that nobody has seen.
    unjudged: int = 0


async def judge_samples(
    rubrics: Sequence[Rubric], tally: RuleTally, llm: "Llm | None", stop: Stop
) -> SampleOutcome:
    """Adds each slow rule's passes and failures to `tally`."""
    groups = [
        _Group(key, rubrics[key[0]], count, outcomes, waiting)
        for key, count in sorted(tally.counts.items())
        for outcomes, waiting in sorted(count.waiting.items())
    ]
    if llm is not None and groups:
        llm.add_to_default_budget(JUDGE_BUDGET)
    for group, sampled in _turns(groups):
        if stop.requested:
            return SampleOutcome(
                warnings=["Stopped before judges and commands had seen their sample."]
            )
        await _run_slow_rules(group, sampled, llm)
    judged = SampleOutcome()
    for group in groups:
        _account(group, judged)
    if llm is not None and groups:
        judged.warnings += llm.warnings
    return judged


def _turns(groups: Sequence[_Group]) -> Iterator[tuple[_Group, Sampled]]:
    """Groups take turns, so that a token budget is spread over the endpoints."""
    taken = 0
    for turn in range(SAMPLE_SIZE):
        for group in groups:
            sample = group.waiting.sample
            if turn < len(sample) and (turn == 0 or taken < MAX_SAMPLED):
                taken += 1
                yield group, sample[sorted(sample)[turn]]


def _context(endpoint: str, sampled: Sampled, llm: "Llm | None") -> Context:
    context = response_context(endpoint, sampled.exchange, sampled.tier, sampled.params)
    sent = {"parameters": dict(sampled.params)} if sampled.params else {}
    if (payload := context.names["request"].get("body", ABSENT)) is not ABSENT:
        sent["body"] = payload
    context.prompt = f"{endpoint}, answered with status {sampled.exchange.status}"
    if llm is not None and sent:
        shown = json.dumps(sent, ensure_ascii=False)
        if sampled.tier != Tier.HAPPY and len(shown) > _LONGEST_FUZZED_REQUEST:
            shown = json.dumps(shortened(llm.redactor.value(sent)), ensure_ascii=False)
        context.prompt += f"\nRequest: {shown}"
    context.judge = judge_for(llm, known=sent)
    return context


async def _run_slow_rules(group: _Group, sampled: Sampled, llm: "Llm | None") -> None:
    context = _context(group.key[1], sampled, llm)
    results = {
        position: await run(group.rubric.rules[position], context.names["text"], context)
        for position, outcome in enumerate(group.outcomes)
        if outcome == Outcome.PENDING
    }
    outcomes = list(group.outcomes)
    silence = None
    for position, result in results.items():
        if unanswered(result):
            silence = silence or (position, result.evidence, sampled)
        else:
            outcomes[position] = result.outcome
    missed = not holds(group.rubric, outcomes, {Outcome.PENDING})
    group.missed += missed
    if missed or holds(group.rubric, outcomes):
        group.decided += 1
    elif llm is None or llm.exhausted:
        group.silence = group.silence or silence
    else:
        group.silence = group.silence if group.unjudged else silence
        group.unjudged += 1
    for position, result in results.items():
        if outcomes[position] == Outcome.PASSED:
            group.count.passed[position] += 1
        elif outcomes[position] in UNMET:
            group.count.fail(position, result.evidence, result.hint, sampled.exchange, missed)


def _account(group: _Group, judged: SampleOutcome) -> None:
    rubric, outcomes = group.rubric, group.outcomes
    if not holds(rubric, outcomes, {Outcome.PENDING}):
        return  # the quick rules have counted these as misses already
    seen = group.decided + group.unjudged
    share = (group.missed + group.unjudged) / seen if seen else 1
    judged.missed[group.key] += round(group.waiting.count * share)
    if group.silence and (group.unjudged or not seen):
        position, evidence, sampled = group.silence
        hint = _NOT_JUDGED if group.unjudged else _NO_JUDGE
        group.count.blame(position, evidence, hint, sampled.exchange)
        judged.unchecked[group.key] = (
            f"{rubric.rules[position].id} could not be checked, as {evidence}"
        )
