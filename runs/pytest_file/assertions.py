"""The end of each test: the finding's own request, and what a sound server makes of it."""

import re
from collections.abc import Iterator
from itertools import groupby

from ...core.case import walk
from ...core.recipe import Expectation
from ...fuzzer.graph.words import plain
from ..findings.symptoms import SECRETS, TRACES
from ..trials.signs import CATCH_UP, MOMENT, SLOW_PAGE_MS
from .source import UnwritableError, as_json, literal, name_of
from .steps import StepWriter

TRIES_AT_ONCE = 5  # a race does not come every time
_NO_CRASH = "assert 0 < answer.status_code < 500, told(answer)"
_SERVED = "assert answer.is_success, told(answer)"
_DENIED = "assert 300 <= answer.status_code < 500, told(answer)"
_BY_STATUS = {
    **dict.fromkeys(("server_error", "server_down", "connection_drop", "timeout"), _NO_CRASH),
    "accepted_invalid": "assert 400 <= answer.status_code < 500, told(answer)",
    "use_after_delete": "assert within(1, lambda: api.send(call).status_code in (404, 410))",
    "auth_ignored": _DENIED,
    "slow_input": f"{_NO_CRASH}\nassert answer.elapsed.total_seconds() < 1",
}
_ABOUT_ACCESS = ("succeeds", "refused", "reveals", "changes")


def ending(steps: StepWriter) -> Iterator[str]:
    """Raises UnwritableError."""
    recipe, own = steps.recipe, steps.recipe.steps[-1]
    if recipe.together:
        yield from _race(steps)
        return
    denial = recipe.anonymous or (recipe.expect and recipe.expect.sign in _ABOUT_ACCESS)
    flags = ", denial=True" if denial else ", is_there=True" if own.names_existing else ""
    yield f"call = {steps.call(own, is_own=True)}"
    yield f"answer = api.judged(call{flags})"
    if recipe.expect:
        yield from (
            _by_reading(steps, recipe.expect) if recipe.after else _by_answers(steps, recipe.expect)
        )
    else:
        yield from _by_kind(steps)


def _by_kind(steps: StepWriter) -> Iterator[str]:
    kind, recipe = steps.finding.kind, steps.recipe
    if kind in _BY_STATUS:
        yield _BY_STATUS[kind]
    elif kind == "leak":
        pattern = TRACES if "trace" in recipe.detail else SECRETS
        yield f"telltale = {literal(pattern.pattern)}"
        yield "assert answer.status_code and not re.search(telltale, answer.text), told(answer)"
    elif kind == "response_schema":
        yield _NO_CRASH
        yield from _schema(steps)
    elif kind == "rule":
        raise UnwritableError("only Rubric can run its rule")
    else:
        raise UnwritableError("no single request shows it")


def _schema(steps: StepWriter) -> Iterator[str]:
    recipe, status = steps.recipe, steps.recipe.detail[:3]
    if not status.isdecimal():
        raise UnwritableError("its steps are damaged")
    if status[0] == "2" and steps.finding.tier == "happy_path":
        yield _SERVED
    yield f"if answer.status_code == {int(status)}:"
    if recipe.detail.endswith(" content-type"):
        yield '    assert "json" in answer.headers.get("content-type", "")'
    elif recipe.detail.endswith(" json"):
        yield "    answer.json()"
    elif recipe.demand:
        way = "".join(f", {literal(step)}" for step in recipe.demand.at)
        yield f"    for value in values_at(answer.json(){way}):"
        yield f"        assert fits(value, {literal(recipe.demand.keywords, 8)}), value"
    else:
        raise UnwritableError("only the whole schema can judge its answer")


def _race(steps: StepWriter) -> Iterator[str]:
    recipe = steps.recipe
    calls = (steps.call(step, is_own=True) for step in (recipe.steps[-1], *recipe.together))
    yield "calls = " + " + ".join(f"[{call}] * {len(list(same))}" for call, same in groupby(calls))
    yield "answers = api.at_once(calls)"
    yield "statuses = sorted(answer.status_code for answer in answers)"
    yield "assert 0 < statuses[0] and statuses[-1] < 500, statuses"
    yield "assert statuses[0] < 300, f'none of them succeeded: {statuses}'"
    if recipe.detail == "repeat":
        yield "assert statuses[1] >= 300, f'more than one succeeded: {statuses}'"
    elif recipe.after:
        yield f"after = api.before({steps.call(recipe.after)})"
        yield "for call, answer in zip(calls, answers):"
        yield "    lost = api.marks_in(repr(call.json)) - api.marks_in(after.text)"
        yield "    assert not (answer.is_success and lost), 'one of the changes was lost'"


def _by_answers(steps: StepWriter, expect: Expectation) -> Iterator[str]:
    if expect.sign in ("succeeds", "refused"):
        yield _DENIED if expect.sign == "succeeds" else _SERVED
        return
    earlier, own = _earlier(steps), steps.recipe.steps[-1]
    if expect.sign == "reveals":
        yield _NO_CRASH
        yield f"private = api.marks_in({earlier}.text) - api.marks_in(repr(call))"
        yield f"is_shown = private & api.marks_in(answer.text) or answer.text == {earlier}.text"
        yield "assert not (answer.is_success and is_shown), told(answer)"
    elif expect.sign == "repeats":
        yield _NO_CRASH
        yield "if answer.is_success:"
        if own.undo:
            first, second = (steps.deleted_at(own, name) for name in (earlier, "answer"))
        else:
            first, second = (f'read({name}, "id")' for name in (earlier, "answer"))
        yield f"    assert {second} == {first}, 'a second row was made'"
    elif expect.sign == "slower":
        yield _SERVED
        yield f"size = max(1, len(answer.content) / max(1, len({earlier}.content)))"
        yield f"explained = {earlier}.elapsed.total_seconds() * size"
        yield f"assert answer.elapsed.total_seconds() <= max({SLOW_PAGE_MS / 1000}, 4 * explained)"
    elif expect.sign == "same_rows":
        yield f"assert keys_of(answer) != keys_of({earlier}), 'it lists the same rows'"
    else:
        yield from _pages(steps)


def _pages(steps: StepWriter) -> Iterator[str]:
    whole, *pages = steps.shown
    size = re.search(r"=(\d{1,4})\b[^=]*$", steps.finding.cause)
    yield f"whole = keys_of({whole})"
    yield f"pages = [keys_of(page) for page in [{', '.join([*pages, 'answer'])}]]"
    yield "seen = [row for page in pages for row in page]"
    yield f"assert all(len(page) <= {int(size[1]) if size else 2} for page in pages), pages"
    yield "assert len(seen) == len(set(seen)), f'a row is on two pages: {pages}'"
    yield f"has_ended = len(pages[-1]) < {int(size[1]) if size else 2}"
    yield "assert seen == (whole if has_ended else whole[: len(seen)]), (pages, whole)"
    if "says that there is more" in steps.finding.cause:
        yield "fields = (it for it in inside(body_of(answer)) if isinstance(it, dict))"
        yield "onward = [it[at] for it in fields for at in it if re.search('(?i)more|next', at)]"
        yield "assert pages[-1] or not any(onward), 'an empty page says that there is more'"


def _by_reading(steps: StepWriter, expect: Expectation) -> Iterator[str]:
    recipe, own = steps.recipe, steps.recipe.steps[-1]
    assert recipe.after
    yield _NO_CRASH
    if own.captures or own.listed:  # the read after it is of the row that it makes
        yield "if not answer.is_success:\n    return"
        yield from steps.keys(own, "answer", "call")
    yield f"again = {steps.call(recipe.after)}"
    if expect.sign == "stores_anyway":
        yield "stored = api.marks_in(repr(call)) & api.marks_in(api.before(again).text)"
        yield "assert answer.is_success or not stored, 'a refused request was stored'"
        return
    if not expect.field:
        yield f"before = signs_of_life({_earlier(steps)}, {steps.row_of(own)})"
        yield f"is_gone = lambda: signs_of_life(api.send(again), {steps.row_of(own)}) != before"
        is_allowed = "answer.is_success or " if expect.sign == "changes_anyway" else ""
        yield f"assert {is_allowed}not within({MOMENT}, is_gone), 'the row was deleted'"
        return
    name, row = _spelling(steps, expect.field), steps.row_of(own)
    now = f"read(api.send(again), {literal(name)}, {row})"
    if expect.sign == "keeps":
        sent = [it for at, it in walk(as_json(own.request, name_of)) if at[-1:] == (name,)]
        if not sent:
            raise UnwritableError("its request's body is not JSON")
        yield f"has_stuck = lambda: spelled({literal(sent[0])}) in map(spelled, {now})"
        yield f"assert not (answer.is_success and within({MOMENT}, has_stuck)), 'the value stuck'"
        return
    yield f"before = read({_earlier(steps)}, {literal(name)}, {row})"
    yield f"has_changed = lambda: {now} != before"
    if expect.sign == "loses":
        yield "if answer.is_success:"
        yield f"    assert within({CATCH_UP}, has_changed), f'it is still {{before}}'"
    else:
        is_allowed = "answer.is_success or " if expect.sign == "changes_anyway" else ""
        yield f"assert {is_allowed}not within({MOMENT}, has_changed), f'it is no longer {{before}}'"


def _earlier(steps: StepWriter) -> str:
    if not steps.shown:
        raise UnwritableError("its steps are damaged")
    return steps.shown[-1]


def _spelling(steps: StepWriter, field: str) -> str:
    """A recipe has a field's name without its spelling, and after those of its parents."""
    texts = [part.response.body for part in steps.finding.evidence]
    texts += [it for it in steps.recipe.steps[-1].request.body or () if isinstance(it, str)]
    names: list[str] = [
        name for text in texts for name in re.findall(r'"([^"\\]{1,80})"\s*:', text)
    ]
    fitting = [name for name in names if plain(name) and field.endswith(plain(name))]
    if not fitting:
        raise UnwritableError("the report does not show the field that it is about")
    return max(fitting, key=lambda name: len(plain(name)))
