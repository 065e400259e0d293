"""Expressions as the `assert` and the `when` of a rule."""

from collections.abc import Callable

from .context import Context
from .expressions import AbsentError, Expression, ExpressionError
from .model import CheckResult


def assertion(
    source: str, *, responses: bool = False, escalate: bool = False
) -> Callable[[str, Context], CheckResult]:
    """Only an expression that is false escalates. One that has no value fails."""
    expression = Expression(source, responses=responses)
    one_line = " ".join(source.split())
    held = CheckResult.passed(one_line)

    def check(candidate: str, context: Context) -> CheckResult:
        try:
            if expression.holds(context.names):
                return held
            reason, report = "is false", CheckResult.escalated if escalate else CheckResult.failed
        except ExpressionError as error:
            reason = f"has no answer, as {error}" if str(error) else "has no answer"
            report = CheckResult.failed
        values = expression.describe(context.names)
        return report(f"{one_line} {reason}" + (f": {values}" if values else ""))

    return check


def condition(source: str, *, responses: bool = False) -> Callable[[str, Context], bool]:
    """A condition on an absent field is not met. Any other error is raised, and so is no pass."""
    expression = Expression(source, responses=responses)

    def applies(candidate: str, context: Context) -> bool:
        try:
            return expression.holds(context.names)
        except AbsentError:
            return False
        except ExpressionError as error:
            values = expression.describe(context.names)
            raise ExpressionError(f"when {source} has no answer, as {error}: {values}") from None

    return applies
