"""The whole file: its settings, the tests, and the helpers that they use."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from ...core.options import ADMIN
from ...core.redaction import MASK
from ...core.run import Finding, Run, UserLogin
from ...core.text import cut
from . import helpers
from .assertions import TRIES_AT_ONCE, ending
from .source import UnwritableError, literal
from .steps import StepWriter

_OF_ROLES = ("role_bypass", "cross_user_access", "access_mismatch", "mass_assignment")
_HEAD = """\
Each test fails while its fault is there, and deletes the rows that it made.
One that cannot get as far as its fault fails with CannotTell.

RUBRIC_URL names the server."""


@dataclass(frozen=True)
class Written:
    text: str
    tests: int
    skipped: list[str]  # why, for each test that can only skip


def write_tests(run: Run) -> Written:
    findings = [_as_admin(run, finding) for finding in run.findings if finding.severity != "note"]
    run = run.model_copy(update={"findings": findings})
    variables, skipped, tests = set(_login_variables(run)), [], {}
    for finding in findings:
        try:
            body = _body(run, finding, variables)
        except UnwritableError as error:
            skipped.append(f"{finding.id}: {error}")
            body = f"raise SkipTest({literal(f'{error}: use rubric replay')})"
        name = re.sub("[^a-z0-9]+", "_", f"test {finding.kind} {finding.endpoint}".lower())
        name = f"{name[:70].rstrip('_')}_{re.sub('[^a-z0-9]', '', finding.id)}"
        said = f"{finding.endpoint}: {', '.join(filter(None, [finding.title, finding.cause]))}"
        tests[name] = f"def {name}():\n{textwrap.indent(_comment(said) + body, '    ')}\n"
    text = "\n\n".join(tests.values())
    used = _helpers_for(text)
    parts = [_imports(text + used), _settings(run), text, used]
    needs = f"\nIt needs these variables too: {', '.join(sorted(variables))}." * bool(variables)
    about = f"Tests of what `rubric {run.command}` found.\n\n{_HEAD}{needs}"
    head = "".join(map(_comment, about.split("\n")))
    return Written(head + "\n" + "\n\n".join(filter(None, parts)), len(tests), skipped)


def _as_admin(run: Run, finding: Finding) -> Finding:
    """A fault that was met through a `role_bypass` must still be tested once that is shut."""
    admin = next((name for name, it in run.logins.items() if it.role == ADMIN), None)
    bypassed = {it.endpoint for it in run.findings if it.kind == "role_bypass"}
    recipe = finding.replay
    if admin is None or recipe is None or recipe.anonymous or finding.kind in _OF_ROLES:
        return finding
    recipe = recipe.model_copy(deep=True)
    for step in recipe.every_step:
        step.user = admin if step.endpoint in bypassed else step.user
    return finding.model_copy(update={"replay": recipe})


def _comment(text: str) -> str:
    printable = ascii(cut(text, 400).replace("'", "\ue000"))[1:-1].replace("\\ue000", "'")
    return "".join(f"# {line}".rstrip() + "\n" for line in textwrap.wrap(printable, 92) or [""])


def _body(run: Run, finding: Finding, variables: set[str]) -> str:
    recipe = finding.replay
    if recipe is None or not recipe.steps:
        raise UnwritableError("the report holds no steps for it")
    if MASK in repr(recipe.every_step):
        raise UnwritableError("its steps held a secret, which the report does not keep")
    steps = StepWriter(run, finding, recipe)
    try:
        lines = "\n".join([*steps.lead_up(), *ending(steps)])
    except (KeyError, ValueError):
        raise UnwritableError("its steps are damaged") from None
    variables |= steps.variables
    body = f"with Api() as api:\n{textwrap.indent(lines, '    ')}"
    if recipe.together:
        return f"for _ in range({TRIES_AT_ONCE}):\n{textwrap.indent(body, '    ')}"
    return body


def _logins(run: Run) -> dict[str, UserLogin]:
    """Of the users whom the tests need."""
    recipes = (finding.replay for finding in run.findings if finding.replay)
    steps = [step for recipe in recipes for step in recipe.every_step]
    users = {it for step in steps for it in (step.user, step.heir, step.undo and step.undo.user)}
    return {user: login for user, login in run.logins.items() if user in users}


def _login_variables(run: Run) -> Iterator[str]:
    for user, login in _logins(run).items():
        given = login.request.gives if login.request else ("RUBRIC_AUTH_TOKEN",) * login.is_basic
        names = [part.variable for part in login.parts if part.variable not in ("", *given)]
        names += ["RUBRIC_USERNAME", "RUBRIC_PASSWORD"] if given else []
        end = f" {user}".upper().rstrip().replace(" ", "_")
        yield from (name + end for name in names)


def _settings(run: Run) -> str:
    logins = {user: it.model_dump(exclude_defaults=True) for user, it in _logins(run).items()}
    timeout = run.settings.get("timeout")
    had_hooks = bool(run.settings.get("hooks"))
    signs = "If the run's hooks sign requests, put an httpx.Auth here that does, else httpx.Auth()"
    return (
        f'URL = os.environ.get("RUBRIC_URL", {literal(run.url)})\n'
        f"TIMEOUT = {literal(timeout if isinstance(timeout, int | float) else 10)}\n"
        f"HAD_HOOKS = {had_hooks}\n"
        + (_comment(signs) if had_hooks else "")
        + f"AUTH = None\nLOGINS = {literal(logins)}\n"
    )


def _helpers_for(tests: str) -> str:
    source = inspect.getsource(helpers)
    lines, named = source.splitlines(keepends=True), {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            first = min([node.lineno, *(it.lineno for it in node.decorator_list)])
            named[node.name] = "".join(lines[first - 1 : node.end_lineno])
    used, waiting = set[str](), [tests]
    while waiting:
        new = (_names(waiting.pop()) & named.keys()) - used
        used |= new
        waiting += [named[name] for name in new]
    return "\n\n".join(text for name, text in named.items() if name in used)


def _imports(code: str) -> str:
    names, lines = _names(code) | {"os"}, []
    for node in ast.parse(inspect.getsource(helpers)).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [alias for alias in node.names if alias.name in names]
            lines += [ast.unparse(node)] if node.names else []
    return "\n".join(lines).replace("\nimport httpx", "\n\nimport httpx")


def _names(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
