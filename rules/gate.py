"""A policy gate: rubrics that decide whether a request may go ahead.

It scores as every rubric does, and adds two refusals, since a gate must fail closed: a request that
its caller could read differently, and one that no rule speaks of.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from ..core.case import ABSENT
from ..core.errors import UsageError
from .evaluation import aevaluate, evaluate
from .files import load_rubric
from .model import Outcome, Rubric
from .names import json_text, parse_json, unfenced
from .scoring import RuleVerdict, Verdict

if TYPE_CHECKING:
    from .judging import Judge

_STRICTNESS = ("deny", "approval", "allow")
_REASONS = {
    "unexpected_keyword_argument": "Unknown field",
    "extra_forbidden": "Unknown field",
    "dataclass_type": "Input should be an object",
    "model_type": "Input should be an object",
    "tuple_type": "Input should be a list",
}


class Gate:
    """Takes rubrics, or paths of rubric files. A request must satisfy each of them."""

    def __init__(
        self,
        rubric: Rubric | str | os.PathLike[str],
        *more: Rubric | str | os.PathLike[str],
        name: str | None = None,
        context_model: type[BaseModel] | None = None,
    ) -> None:
        self.rubrics = [it if isinstance(it, Rubric) else load_rubric(it) for it in (rubric, *more)]
        self.name = name or self.rubrics[0].name
        self.context_model = context_model

    def check(self, request: Any, *, context: Any = None, judge: "Judge | None" = None) -> Verdict:
        """`request` is text, or anything that JSON can hold. A bad one is denied, never raised.

        A `context` that does not fit `context_model` is the caller's mistake: UsageError.
        """
        data = self._fit(context)
        try:
            text = _as_text(request)
        except ValueError as error:
            return self._refuse("gate-readable", str(error))
        return self._decide([evaluate(it, text, context=data, judge=judge) for it in self.rubrics])

    async def acheck(
        self, request: Any, *, context: Any = None, judge: "Judge | None" = None
    ) -> Verdict:
        """The async form of `check`."""
        data = self._fit(context)
        try:
            text = _as_text(request)
        except ValueError as error:
            return self._refuse("gate-readable", str(error))
        return self._decide(
            [await aevaluate(it, text, context=data, judge=judge) for it in self.rubrics]
        )

    def _fit(self, context: Any) -> Any:
        if self.context_model is None:
            return context
        try:
            return self.context_model.model_validate({} if context is None else context)
        except ValidationError as error:
            problem = error.errors()[0]
        spot = ".".join(map(str, ("context", *problem["loc"])))
        needs = [name for name, it in self.context_model.model_fields.items() if it.is_required()]
        raise UsageError(
            f"{spot}: {_REASONS.get(problem['type'], problem['msg'])}.",
            f"The context of {self.name} needs {' and '.join(needs)}." if needs else "",
        )

    def _decide(self, verdicts: Sequence[Verdict]) -> Verdict:
        verdict = strictest(self.name, verdicts)
        if all(result.outcome is Outcome.SKIPPED for result in verdict.results):
            return self._refuse("gate-covered", "no rule applies to it", verdict.results)
        return verdict

    def _refuse(self, id: str, evidence: str, others: tuple[RuleVerdict, ...] = ()) -> Verdict:
        refusal = RuleVerdict(id, id, Outcome.FAILED, evidence, "", 0.0, True)
        return Verdict(self.name, False, 0.0, self.rubrics[0].threshold, "deny", (*others, refusal))


def strictest(name: str, verdicts: Sequence[Verdict]) -> Verdict:
    """The decision and score of the rubric that fared worst, with the results of all."""
    worst = min(verdicts, key=lambda it: (_STRICTNESS.index(it.decision), it.score))
    results = tuple(result for verdict in verdicts for result in verdict.results)
    return replace(worst, rubric=name, results=results)


def _as_text(request: Any) -> str:
    if isinstance(request, str):
        refuse_ambiguous(unfenced(request))
        return request
    return json_text(request)


def refuse_ambiguous(text: str) -> None:
    """Whoever acts on the request parses it again, and must see what the rules saw."""
    repeated = False

    def note_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeated
        fields = dict(pairs)
        repeated |= len(fields) < len(pairs)
        return fields

    try:
        lenient = json.loads(
            text.lstrip("\ufeff"), object_pairs_hook=note_repeats, parse_int=float, strict=False
        )
    except ValueError:
        return
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    if repeated:
        raise ValueError("its JSON gives a key twice")
    if isinstance(lenient, dict | list) and parse_json(text) is ABSENT:
        raise ValueError("it is almost JSON: look for NaN, a huge number or a bad character")
