"""Rubrics: checks, the one scorer, and a loop that retries an agent until they hold.

Importing this is cheap. The expression, pattern and YAML libraries load when a rubric needs them.
"""

from .evaluation import aevaluate, evaluate
from .files import load_rubric
from .loop import AgentRequest, AgentResponse, Attempt, Budget, Verification, averify, verify
from .model import CheckResult, Context, Outcome, Rubric, Rule, rubric
from .scoring import RuleVerdict, Verdict

__all__ = [
    "AgentRequest",
    "AgentResponse",
    "Attempt",
    "Budget",
    "CheckResult",
    "Context",
    "Outcome",
    "Rubric",
    "Rule",
    "RuleVerdict",
    "Verdict",
    "Verification",
    "aevaluate",
    "averify",
    "evaluate",
    "load_rubric",
    "rubric",
    "verify",
]
