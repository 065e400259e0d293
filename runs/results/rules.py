"""A run's rubrics, turned into results after its traffic."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...core.exchange import Exchange
from ...core.progress import Stop
from ...core.redaction import Redactor
from ...core.rule_tally import Example, RubricCount, RuleTally
from ...core.run import RuleResult, SeenResponse, SentRequest
from ...core.text import counted, cut, percent, some
from ...rules import Outcome, Rubric
from ...rules.responses import ResponseRules

if TYPE_CHECKING:
    from ...llm import Llm

SHOWN_CHARS = 1000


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
    llm: "Llm | None",
    redactor: Redactor,
    stop: Stop | None = None,
) -> RuleOutcome:
    """Runs judges and commands on their sample, and gives the verdict on each endpoint."""
    if not data:
        return RuleOutcome()
    from .rule_samples import judge_samples

    rubrics = ResponseRules(data).rubrics
    tally = RuleTally()
    tally.merge(rule_tally)
    judged = await judge_samples(rubrics, tally, llm, stop or Stop())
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
