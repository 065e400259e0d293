"""Rubric files. Reading gives plain data and runs nothing; building gives rules that can run."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from inspect import isawaitable, iscoroutinefunction
from pathlib import Path
from typing import Any

from ..core.errors import UsageError
from ..storage.text import read_text
from . import checks, user_code
from .model import Check, CheckResult, Context, Outcome, Rubric, Rule

# The key that holds each type's substance, and so the line of a mistake in it.
_MAIN_KEYS = {
    "regex": "pattern",
    "regex_absent": "pattern",
    "structural": "assert",
    "json_schema": "schema",
    "llm_judge": "prompt",
    "shell": "cmd",
    "python": "function",
}
_ALLOW_IT = "Read it, and if you trust it, pass --allow-code (in Python, allow_code=True)."


def load_rubric(path: str | os.PathLike[str], allow_code: bool = False) -> Rubric:
    """Reads a YAML, JSON or Python rubric. Raises UsageError, naming the line, for a mistake.

    `shell` criteria and Python are refused without `allow_code`.
    """
    return build_rubric(read_rubric(path), allow_code=allow_code)


def read_rubric(path: str | os.PathLike[str]) -> dict[str, Any]:
    file = Path(path)
    return parse_rubric(read_text(file), str(path), lambda name: read_text(file.parent / name))


def parse_rubric(
    text: str, source: str, read: Callable[[str], str] | None = None
) -> dict[str, Any]:
    """`source` names the file. `read` gives the text of one that it refers to, or a UsageError."""
    if source.endswith(".py"):
        return {"source": source, "code": text}
    from .format import parse

    return parse(text, source, read)


def build_rubric(
    data: Mapping[str, Any], *, allow_code: bool = False, responses: bool = False
) -> Rubric:
    """With `responses`, expressions are held to the names that a response has."""
    source = data["source"]
    if "hooks" in data:  # their flag is the permission
        from .hook_file import checks_in

        return checks_in(data["hooks"], data["origin"])
    if "code" in data:
        if not allow_code:
            raise UsageError(f"{source} is Python, which runs only when allowed.", _ALLOW_IT)
        return user_code.rubric_in(data["code"], source)
    rules = build_rules(data["criteria"], source, allow_code=allow_code, responses=responses)
    return Rubric(
        data["name"], rules, data["threshold"], data["max_iterations"], data["max_failure_rate"]
    )


def build_rules(
    criteria: Sequence[Mapping[str, Any]],
    source: str,
    *,
    allow_code: bool = False,
    responses: bool = False,
    own: Mapping[str, Callable[[Mapping[str, Any]], Check]] | None = None,
) -> tuple[Rule, ...]:
    """`own` makes the checks of the types that the caller adds, or decides in its own way."""
    for criterion in criteria:
        if criterion["type"] in ("shell", "python") and not allow_code:
            problem = f"a {criterion['type']} criterion runs code, so it runs only when allowed."
            raise UsageError(f"{_place(source, criterion, 'type')}: {problem}", _ALLOW_IT)
    modules = user_code.Modules()
    rules = []
    for criterion in criteria:
        make = (own or {}).get(criterion["type"])
        with _blaming(source, criterion, _MAIN_KEYS.get(criterion["type"], "type")):
            check = make(criterion) if make else _check(criterion, responses, modules)
        rules.append(_rule(criterion, check, source, responses))
    return tuple(rules)


def _rule(criterion: Mapping[str, Any], check: Check, source: str, responses: bool) -> Rule:
    when = None
    if criterion["when"]:
        from .conditions import Condition

        with _blaming(source, criterion, "when"):
            when = Condition(criterion["when"], responses=responses)
    slow = criterion["type"] == "shell" or criterion.get("slow") or iscoroutinefunction(check)
    if criterion["type"] != "structural" and (criterion["hint"] or criterion["escalate"]):
        check = _amended(check, criterion["hint"], criterion["escalate"])
    rule = Rule(
        criterion["id"],
        criterion["description"] or criterion["id"],
        check,
        weight=criterion["weight"],
        required=criterion["required"],
        when=when,
        endpoint=criterion["endpoint"] or None,
        slow=slow,
        escalates=criterion["escalate"],
    )
    with _blaming(source, criterion, "endpoint"):
        rule.covers("")
    return rule


def _check(criterion: Mapping[str, Any], responses: bool, modules: user_code.Modules) -> Check:
    match criterion["type"]:
        case "regex":
            return checks.regex("", criterion["pattern"]).check
        case "regex_absent":
            return checks.regex_absent("", criterion["pattern"]).check
        case "json_schema":
            return checks.json_schema("", criterion["schema"]).check
        case "structural":
            from .conditions import Assertion

            escalate, hint = criterion["escalate"], criterion["hint"]
            return Assertion(criterion["assert"], responses=responses, escalate=escalate, hint=hint)
        case "llm_judge":
            from .judging import judge_check

            return judge_check(criterion["prompt"], criterion["max_chars"])
        case "shell":
            return user_code.shell_check(
                criterion["cmd"], criterion["expect_exit"], criterion["timeout"]
            )
    return modules.function(criterion["code"], criterion["function"])


def _amended(check: Check, hint: str, escalate: bool) -> Check:
    """The same check, with the file's `hint` and `escalate` applied to its failures."""

    def amend(result: CheckResult | bool) -> CheckResult | bool:
        if result is False:
            result = CheckResult.failed("the check returned False")
        if not isinstance(result, CheckResult) or result.outcome is not Outcome.FAILED:
            return result
        outcome = Outcome.ESCALATED if escalate else Outcome.FAILED
        return replace(result, outcome=outcome, hint=hint or result.hint)

    async def amend_later(result: Any) -> CheckResult | bool:
        return amend(await result)

    def amended(candidate: str, context: Context) -> Any:
        result = check(candidate, context)
        if isinstance(result, CheckResult | bool):
            return amend(result)
        return amend_later(result) if isawaitable(result) else result

    return amended


@contextmanager
def _blaming(source: str, criterion: Mapping[str, Any], key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{_place(source, criterion, key)}: in {key!r}, {error}") from None


def _place(source: str, criterion: Mapping[str, Any], key: str) -> str:
    return f"{source}, line {criterion['lines'][key]}: criterion {criterion['id']!r}"
