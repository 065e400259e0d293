"""Where each value of a request came from."""

from collections.abc import Iterator, Mapping

from ...core.case import Spot, dig, spot_name
from ...core.operation import Json
from ...fuzzer.wire.media import declared_body
from ...fuzzer.wire.request import declared
from ..context import RunContext
from ..resources.draft import Attempt, Binding, Draft, Pick, same


def origins(
    context: RunContext,
    draft: Draft,
    binding: Binding,
    steps: Mapping[Attempt, int],
    known: Mapping[Spot, str],
) -> Iterator[tuple[str, str]]:
    """`steps` numbers the requests that are shown, and `known` has origins that are settled."""
    for spot, value in binding.inputs.walk():
        if not (isinstance(value, dict | list) and value):
            found = known.get(spot) or _from_the_run(context, draft, binding, spot, steps)
            yield spot_name(spot), found or _from_the_start(context, draft, binding, spot, value)


def _from_the_run(
    context: RunContext, draft: Draft, binding: Binding, spot: Spot, steps: Mapping[Attempt, int]
) -> str:
    if pick := binding.picks.get(spot):
        return _of_row(context, pick, steps)
    if spot in binding.inherited:
        return "the one under which the row was made"
    if spot in draft.tokens and binding.read:
        return f"from {_named(binding.read, steps)}"
    if column := next((it for at, it in draft.fed.items() if it and spot[: len(at)] == at), None):
        return f"{context.options.feeds[column.feed].label} ({column.source})"
    if spot in draft.uniques:
        return "made unique"
    return "made up, as nothing gave such an ID" if spot in draft.refs else ""


def _of_row(context: RunContext, pick: Pick, steps: Mapping[Attempt, int]) -> str:
    row = pick.resource
    noun = " ".join(context.dispatcher.inventory.noun(row.kind)) or "row"
    whose = f"an existing {noun}" if row.verdict == "old" else f"the {noun}"
    return f"the {pick.field} of {whose}, from {_named(row.source, steps)}"


def _named(attempt: Attempt, steps: Mapping[Attempt, int]) -> str:
    return f"step {steps[attempt]}" if attempt in steps else attempt.draft.node.endpoint


def _from_the_start(
    context: RunContext, draft: Draft, binding: Binding, spot: Spot, value: Json
) -> str:
    drafter, node, inputs = context.dispatcher.drafter, draft.node, binding.inputs
    cases = drafter.cases(node)
    if any(spot[: len(at)] == at for at in drafter.pins(node, inputs)):
        return "pinned in the settings"
    if node.endpoint in context.known.settings and spot[0] == "body":
        return "its present value"
    recorded = context.options.recorded.get(node.endpoint, ())
    if any(same(it.get(spot), value) for it in recorded):
        return "from --examples"
    if any(same(case.inputs.get(spot), value) for case in cases.recorded):
        return "in place of a host, a variable or a password in --examples"
    schema = cases.schema_at(inputs, spot)
    stated = [*schema.get("examples", ())]
    if spot[0] == "body" and (body := declared_body(node.operation, inputs)):
        whole = (*body.examples, *cases.schema_at(inputs, ("body",)).get("examples", ()))
        stated += [dig(example, spot[1:]) for example in whole]
    elif parameter := declared(node.operation, str(spot[0]), str(spot[-1])):
        stated += parameter.examples
    for how, values in (
        ("the document's example", stated),
        ("the schema's default", [schema["default"]] if "default" in schema else []),
        ("one of the schema's values", schema.get("enum", ())),
    ):
        if any(same(it, value) for it in values):
            return how
    is_first = any(same(start.get(spot), value) for start in cases.starts())
    return (
        "generated from the schema"
        if is_first or draft.case.origin != "learned"
        else "chosen after a refusal"
    )
