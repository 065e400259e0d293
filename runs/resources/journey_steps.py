"""Holds the user's journeys against the document, before anything is sent."""

import re
from dataclasses import replace
from difflib import get_close_matches

from ...core.errors import UsageError
from ...core.options import EndpointOptions, Options, StepOptions
from ...core.selection import select
from ...fuzzer.graph import Effect, Graph, Need, Node
from ...fuzzer.graph.words import plain
from ...fuzzer.values import flatten
from ...fuzzer.values.shapes import members
from .pins import check_params


def for_journeys(options: Options, graph: Graph) -> Options:
    """The options of a run that tests the journeys' endpoints alone. Raises UsageError."""
    if not options.journeys:
        return options
    selected = {it.endpoint for it in select(graph.api, options)}
    journeys, tables = [], dict(options.endpoints)
    for journey in options.journeys:
        steps = [_known(step, graph, selected) for step in journey.steps]
        for index, step in enumerate(steps):
            own = _over(options.endpoints.get(step.endpoint, EndpointOptions()), step.values)
            steps[index] = replace(step, values=own)
            _check_ids(options, graph, steps[: index + 1])
        journeys.append(replace(journey, steps=tuple(steps)))
    # Set-up needs a step's values too, where nothing else would work.
    for step in [step for journey in journeys for step in journey.steps][::-1]:
        tables[step.endpoint] = step.values
    names = dict.fromkeys(step.endpoint for journey in journeys for step in journey.steps)
    include = tuple(f"^{re.escape(name)}$" for name in names)
    return replace(options, journeys=tuple(journeys), endpoints=tables, include=include)


def no_source(step: StepOptions, need: Need, graph: Graph) -> UsageError:
    sources = graph.sources(need)[:1]
    earlier = f"Put a step such as {sources[0]!r} before it, or give" if sources else "Give"
    return UsageError(
        f"{step.values.source}: no earlier step gives the {need.name} of {step.endpoint}.",
        f"{earlier} the step that value in its `params` or `feeds`.",
    )


def _known(step: StepOptions, graph: Graph, selected: set[str]) -> StepOptions:
    """`{id}` will do for `{cart_id}`."""
    alike = [name for name in graph.nodes if _shape(name) == _shape(step.endpoint)]
    name = alike[0] if len(alike) == 1 else step.endpoint
    if name not in graph.nodes:
        near = get_close_matches(name, graph.nodes, 1)
        raise UsageError(
            f"{step.values.source}: the document has no endpoint {name!r}.",
            f"Did you mean {near[0]!r}?" if near else "`rubric inspect` lists the endpoints.",
        )
    if name not in selected:
        raise UsageError(
            f"{step.values.source}: --include or --exclude leaves out the step {name}.",
            "Choose among journeys with --journey NAME, or send none with --journey none.",
        )
    check_params(graph.nodes[name].operation, step.values)
    return replace(step, endpoint=name)


def _shape(endpoint: str) -> str:
    return re.sub(r"\{[^{}]*\}", "{}", endpoint).rstrip("/")


def _over(table: EndpointOptions, own: EndpointOptions) -> EndpointOptions:
    """A step's values, laid over those of its endpoint."""
    body = table.body if own.body is None else own.body
    if isinstance(table.body, dict) and isinstance(own.body, dict):
        body = table.body | own.body
    pinned = {*own.params, *(own.body if isinstance(own.body, dict) else ())}
    fed = {name: it for name, it in table.fed.items() if name not in pinned} | dict(own.fed)
    params = {**table.params, **own.params}
    return replace(table, params=params, body=body, fed=fed, source=own.source)


def _check_ids(options: Options, graph: Graph, steps: list[StepOptions]) -> None:
    """Refuses what the document rules out. The rehearsal finds what only the answers can."""
    *earlier, step = steps
    node = graph.nodes[step.endpoint]
    given = {*options.values, *options.fed, *step.values.params, *step.values.fed}
    for parameter in node.operation.parameters:
        need = node.path_needs.get(parameter.name) if parameter.location == "path" else None
        is_option = members(flatten(parameter.schema, node.operation.defs)) is not None
        is_new = node.chooses_key and parameter.name in node.keys
        if need is None or parameter.name in given or is_option or is_new:
            continue
        if not any(_may_give(graph, graph.nodes[it.endpoint], need) for it in earlier):
            raise no_source(step, need, graph)


def _may_give(graph: Graph, node: Node, need: Need) -> bool:
    named = {kind for other in node.path_needs.values() for kind in other.kinds}
    if {node.makes, node.lists, *named}.intersection(need.kinds):
        return True
    good = (it for status, it in node.operation.responses.items() if status.startswith("2"))
    shapes = [flatten(it, graph.api.defs) for answer in good for it in answer.content.values()]
    fields = [plain(name) for shape in shapes for name in shape.get("properties", ())]
    if node.effect in (Effect.CREATE, Effect.READ) and fields:
        nouns = [word for kind in need.kinds for word in graph.kinds[kind].noun[-1:]]
        is_wrapped = len(fields) < 3 and "id" not in fields
        return is_wrapped or any(
            word in it for it in fields for word in (*nouns, plain(need.name)) if word != "id"
        )
    return node.effect is not Effect.DELETE and not (node.lists and not fields)
