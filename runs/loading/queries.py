"""Other values for a read's query, so that each request is not the same search."""

import random
import re

from ...core.capture import is_key
from ...core.case import Spot
from ...core.operation import Json
from ...fuzzer.graph.words import plain
from ..ledger.pages import paging_of
from ..ledger.rows import values_of
from ..resources.draft import Draft
from ..resources.drafting import Drafter

_MOST_ROWS = 1000
_VARIANTS = 40
_WORD = re.compile(r"\b[^\W\d_]{3,20}\b")


def query_rows(
    drafter: Drafter, draft: Draft, shown: list[Json], chance: random.Random
) -> tuple[list[Spot], list[tuple[Json, ...]]]:
    """The spots that can vary, and distinct rows of values for them. `shown` holds listed rows."""
    fixed = {*draft.refs, *draft.uniques, *draft.fed, *drafter.pins(draft.node, draft.inputs)}
    columns: dict[Spot, list[Json]] = {}
    for name, value in draft.inputs.query.items():
        spot = ("query", name)
        if spot not in fixed and (is_key(value) or isinstance(value, float)):
            values = [it for it in _values(drafter, draft, spot, shown) if type(it) is type(value)]
            values = list(dict.fromkeys(values))[:_MOST_ROWS]
            cases, inputs = drafter.cases(draft.node), draft.inputs
            values = [it for it in values if not cases.violation(inputs.with_value(spot, it))]
            columns |= {spot: values} if len(values) > 1 else {}
    rows = (tuple(map(chance.choice, columns.values())) for _ in range(_MOST_ROWS * bool(columns)))
    return list(columns), list(dict.fromkeys(rows))


def _values(drafter: Drafter, draft: Draft, spot: Spot, shown: list[Json]) -> list[Json]:
    """Pages that exist, values that rows hold, words of their text, or else generated ones."""
    cases, paging, name = drafter.cases(draft.node), paging_of(draft.node.operation), str(spot[1])
    if name in (paging.size, paging.cursor):
        return []
    if name in (paging.offset, paging.page):
        is_filtered = draft.inputs.query.keys() - {name, paging.size}
        size = draft.inputs.query.get(paging.size)
        size = size if type(size) is int and size > 0 else paging.largest or 100
        last = 0 if is_filtered else len(shown) // (size if name == paging.page else 1)
        return list(range(int(name == paging.page), last))
    held = [(field, value) for row in shown for field, _, value in values_of(row)]
    if own := [value for field, value in held if field == plain(name)]:
        return own
    schema = cases.schema_at(draft.inputs, spot)
    made = [cases.value_for(draft.inputs, spot, variant) for variant in range(_VARIANTS)]
    if schema.get("type") != "string" or schema.keys() & {"enum", "const", "format", "pattern"}:
        return made
    texts = (value for _, value in held if isinstance(value, str))
    return [*(word for text in texts for word in _WORD.findall(text[:200])), *made]
