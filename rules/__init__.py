"""Rubrics: checks, the one scorer, and a loop that retries an agent until they hold.

Importing this is cheap. The expression, pattern and YAML libraries load when a rubric needs them.
"""

from .attempts import AgentRequest, AgentResponse, Attempt, Budget, Verification
from .context import Context
from .evaluation import aevaluate, evaluate
from .files import load_rubric
from .loop import averify, verify
from .model import CheckResult, Outcome, Rubric, Rule, rubric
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
