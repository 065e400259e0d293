"""A run's rubrics, turned into results after its traffic.

The slow rules, judges and commands, run only now, on the responses that the tally kept for them.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...core.case import ABSENT, Tier
from ...core.exchange import Exchange
from ...core.progress import Stop
from ...core.redaction import Redactor
from ...core.rule_tally import SAMPLE_SIZE, Example, RubricCount, RuleTally, Sampled, Waiting
from ...core.run import RuleResult, SeenResponse, SentRequest
from ...core.text import counted, cut, percent, some
from ...llm import Llm
from ...llm.excerpts import shortened
from ...rules import Context, Outcome, Rubric
from ...rules.evaluation import run
from ...rules.judging import unanswered
from ...rules.responses import ResponseRules, response_context
from ...rules.scoring import UNMET, holds
from ..assist.grader import JUDGE_BUDGET, judge_for

SHOWN_CHARS = 1000
MAX_SAMPLED = 100  # in a run, once each group has had its first turn
_LONGEST_FUZZED_REQUEST = 4000  # characters. Beyond that it is filler, and its size says enough
_NO_JUDGE = "Set LLM_PROVIDER and its key, and see the run's warnings. The server may be right."
_NOT_JUDGED = "For a long answer, raise LLM_TOKEN_BUDGET or max_chars. The server may be right."


@dataclass(frozen=True)
class RuleFailure:
    endpoint: str
    rule_id: str
    evidence: str  # redacted
    count: int
    exchange: Exchange  # not redacted; its body is cut to 4 KB
    hint: str = ""  # redacted

    @property
    def title(self) -> str:
        return f"rule {self.rule_id} failed"


@dataclass(frozen=True)
class RuleOutcome:
    results: list[RuleResult] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # the reason, by endpoint
    failures: list[RuleFailure] = field(default_factory=list)  # of the failed endpoints only
    warnings: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # why the suite fails, whatever its endpoints


async def conclude(
    data: Sequence[Mapping[str, Any]],
    rule_tally: RuleTally,
    llm: Llm | None,
    redactor: Redactor,
    stop: Stop | None = None,
) -> RuleOutcome:
    """Runs judges and commands on their sample, and gives the verdict on each endpoint."""
    if not data:
        return RuleOutcome()
    rubrics = ResponseRules(data).rubrics
    tally = RuleTally()
    tally.merge(rule_tally)
    judged = await _judge_samples(rubrics, tally, llm, stop or Stop())
    outcome = RuleOutcome(warnings=judged.warnings)
    for index, rubric in enumerate(rubrics):
        counts = {key[1]: count for key, count in sorted(tally.counts.items()) if key[0] == index}
        outcome.results.extend(_results(rubric, counts, redactor))
        outcome.warnings.extend(_unused(rubric, counts))
        outcome.reasons.extend(_never_applied(rubric, counts))
        for endpoint, count in counts.items():
            missed = count.missed + judged.missed[index, endpoint]
            if missed and missed / count.checked > rubric.max_failure_rate:
                unchecked = redactor.secrets(judged.unchecked.get((index, endpoint), ""))
                reason = _reason(rubric, count, missed, unchecked)
                earlier = outcome.failed.get(endpoint)
                outcome.failed[endpoint] = f"{earlier}; {reason}" if earlier else reason
                outcome.failures.extend(_failures(rubric, endpoint, count, redactor))
    return outcome


def _reason(rubric: Rubric, count: RubricCount, missed: int, unchecked: str) -> str:
    if unchecked and not count.failed and missed == count.checked:
        return f"rubric {rubric.name}: {unchecked}"
    rules = some([rubric.rules[position].id for position, _ in count.blamed.most_common()], 3)
    share = percent(100 * missed / count.checked)
    about = "an estimated " if missed > count.missed else ""
    checked = counted(count.checked, "response")
    return f"{about}{share} of {checked} missed rubric {rubric.name} ({unchecked or rules})"


def _failures(
    rubric: Rubric, endpoint: str, count: RubricCount, redactor: Redactor
) -> Iterable[RuleFailure]:
    for position, times in sorted(count.blamed.items()):
        example = count.examples[position]
        evidence, hint = _shown(example.evidence, redactor), _shown(example.hint, redactor)
        rule_id = rubric.rules[position].id
        yield RuleFailure(endpoint, rule_id, evidence, times, example.exchange, hint)


def _results(
    rubric: Rubric, counts: Mapping[str, RubricCount], redactor: Redactor
) -> Iterable[RuleResult]:
    for position, rule in enumerate(rubric.rules):
        passed = sum(count.passed[position] for count in counts.values())
        checked = passed + sum(count.failed[position] for count in counts.values())
        examples = [
            (endpoint, count.examples[position])
            for endpoint, count in counts.items()
            if position in count.examples
        ]
        first = max(examples, key=lambda it: it[1].missed, default=None)
        yield RuleResult(
            rubric=rubric.name,
            id=rule.id,
            checked=checked,
            passed=passed,
            # Rounded down, so that one failure in a million is not shown as 100.
            pass_rate_pct=passed * 10_000 // checked / 100 if checked else None,
            failing_example=_example(*first, redactor) if first else None,
        )


def _unused(rubric: Rubric, counts: Mapping[str, RubricCount]) -> list[str]:
    """A mistake in `when` would otherwise look like success."""
    if not counts or any(count.checked for count in counts.values()):
        return []
    return [f"No response met the `when` of any rule of {rubric.name}, so it checked nothing."]


def _never_applied(rubric: Rubric, counts: Mapping[str, RubricCount]) -> Iterable[str]:
    """A required rule that saw no response has shown nothing, and so has not held."""
    for position, rule in enumerate(rubric.rules):
        covered = [count for endpoint, count in counts.items() if rule.covers(endpoint)]
        if not rule.required or any(_applied(position, count) for count in covered):
            continue
        if covered:
            why = "none met its `when`"
        elif rule.endpoint:
            why = f"no endpoint that answered matches {rule.endpoint}"
        else:
            why = "none came"
        yield f"required rule {rule.id} of {rubric.name} applied to no response: {why}"


def _applied(position: int, count: RubricCount) -> bool:
    awaited = any(outcomes[position] == Outcome.PENDING for outcomes in count.waiting)
    return bool(count.passed[position] or count.failed[position] or awaited)


def _example(endpoint: str, example: Example, redactor: Redactor) -> dict[str, Any]:
    exchange, request = example.exchange, example.exchange.request
    sent = None if request.body is None else request.body.decode(errors="replace")
    return {
        "endpoint": endpoint,
        "evidence": _shown(example.evidence, redactor),
        "request": SentRequest(
            method=request.method,
            target=_shown(request.target, redactor),
            body=None if sent is None else _shown(sent, redactor),
        ).model_dump(),
        "response": SeenResponse(
            status=exchange.status, body=_shown(exchange.text, redactor)
        ).model_dump(),
    }


def _shown(text: str, redactor: Redactor) -> str:
    return cut(redactor.secrets(text.encode(errors="backslashreplace").decode()), SHOWN_CHARS)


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


async def _judge_samples(
    rubrics: Sequence[Rubric], tally: RuleTally, llm: Llm | None, stop: Stop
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


def _context(endpoint: str, sampled: Sampled, llm: Llm | None) -> Context:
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


async def _run_slow_rules(group: _Group, sampled: Sampled, llm: Llm | None) -> None:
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
        rule = rubric.rules[position]
        judged.unchecked[group.key] = f"{rule.id} could not be checked, as {evidence}"
