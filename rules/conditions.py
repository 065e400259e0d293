"""Expressions as the `assert` and the `when` of a rule."""

from .expressions.errors import AbsentError, ExpressionError, UnreadableError
from .expressions.expression import Expression
from .model import CUT_SHORT, CheckResult, Context, Outcome, UndecidedError
from .names import TEXT_NAMES

_BE_READABLE = "Answer with one JSON object, and no text around it."


class Assertion:
    """A check. Only an expression that is false escalates: one that has no value fails."""

    def __init__(
        self, source: str, *, responses: bool = False, escalate: bool = False, hint: str = ""
    ) -> None:
        self.expression = Expression(source, responses=responses, asserted=True)
        self._held = CheckResult.passed(" ".join(source.split()))
        self._if_false = Outcome.ESCALATED if escalate else Outcome.FAILED
        self._hint = hint

    def __call__(self, candidate: str, context: Context) -> CheckResult:
        if context.cut and self.expression.roots.intersection(TEXT_NAMES):
            return CUT_SHORT
        hint = self._hint
        try:
            if self.expression.holds(context.names):
                return self._held
            reason, outcome = "is false", self._if_false
        except ExpressionError as error:
            reason = f"has no answer, as {error}" if str(error) else "has no answer"
            outcome = Outcome.FAILED
            if isinstance(error, UnreadableError) and context.endpoint is None:
                hint = _BE_READABLE
        values = self.expression.describe(context.names)
        evidence = f"{self._held.evidence} {reason}" + (f": {values}" if values else "")
        return CheckResult(outcome, evidence, hint)


class Condition:
    """A condition on an absent field is not met. Any other error is raised, and so is no pass."""

    def __init__(self, source: str, *, responses: bool = False) -> None:
        self.expression = Expression(source, responses=responses)

    def __call__(self, candidate: str, context: Context) -> bool:
        try:
            return self.expression.holds(context.names)
        except AbsentError:
            return False
        except UnreadableError as error:
            evidence = f"when {self.expression.source} has no answer, as {error}"
            raise UndecidedError(evidence, _BE_READABLE) from None
        except ExpressionError as error:
            source, values = self.expression.source, self.expression.describe(context.names)
            raise ExpressionError(f"when {source} has no answer, as {error}: {values}") from None
