"""The API as a recipe needs it: the document's operations, and stand-ins for those it lacks."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ...core.exchange import Request
from ...core.operation import Api, Body, Operation, Parameter, Response
from ...core.recipe import Recipe, RecipeStep, Undo
from ...core.template import Slot
from ...fuzzer.graph import build_graph
from ...fuzzer.graph.routes import names_an_id, read_route
from ...fuzzer.graph.words import NAME_WORDS, plain
from ...fuzzer.wire.parsing import read_request, split_path, stand_ins
from ...target.client import Client
from ..resources.skips import skip_reason

_NAMES = NAME_WORDS - {"code"}  # that is as often a status


async def completed(api: Api, recipe: Recipe, client: Client) -> Api:
    """Requests go where the report's did, so the reads and deletes beside them must too."""
    operations = {operation.endpoint: operation for operation in api.operations}
    missing: dict[str, RecipeStep] = {}
    for step in recipe.every_step:
        known = operations.get(step.endpoint)
        if known is None:
            operations[step.endpoint], missing[step.endpoint] = _described(step), step
        elif (base := split_path(known, _sample(step).target)[0]) != known.base_path:
            for endpoint, operation in operations.items():
                if operation.base_path == known.base_path:
                    operations[endpoint] = replace(operation, base_path=base)
    for endpoint, step in missing.items():
        for other in _around(operations[endpoint], step.undo) if step.undo else ():
            if not any(_same_route(other, operation) for operation in operations.values()):
                operations[other.endpoint] = other
    for endpoint in missing:
        if read := await _read_beside(api, operations[endpoint], client):
            operations.setdefault(read.endpoint, read)
    return replace(api, operations=tuple(operations.values()))


def _sample(step: RecipeStep) -> Request:
    return step.request.load().fill(stand_ins(step.request))


def _bare(method: str, path: str, base_path: str = "") -> Operation:
    names = re.findall(r"\{([^{}]+)\}", path)
    parameters = tuple(Parameter(name, "path", {}, True, "simple", False) for name in names)
    return Operation(method, path, base_path, parameters=parameters)


def _described(step: RecipeStep) -> Operation:
    """No field counts as required, so the guard lets none name an existing row."""
    method, _, path = step.endpoint.partition(" ")
    request = _sample(step)
    operation = _bare(method, path, split_path(_bare(method, path), request.target)[0])
    inputs = read_request(operation, request)
    if request.body is not None:
        names = inputs.body if isinstance(inputs.body, dict) else {}
        schema = {"type": "object", "properties": {name: {} for name in names}}
        body = Body(inputs.media_type or "application/json", schema)
        operation = replace(operation, bodies=(body,))
    query = tuple(Parameter(name, "query", {}) for name in inputs.query)
    responses = {"201": Response()} if step.undo else {}
    return replace(operation, parameters=operation.parameters + query, responses=responses)


def _around(create: Operation, undo: Undo) -> Iterator[Operation]:
    """The DELETE that a step tells of, and the reads that usually stand beside one.

    Only its route is believed. Which key goes into it must be proved, like any other.
    """
    names = re.findall(r"\{([^{}]+)\}", create.path)
    path = ""
    for piece in undo.request.target:
        if not isinstance(piece, Slot):
            path += piece
            continue
        source = undo.keys.get(piece.name)
        name = names.pop(0) if names else "key"
        if source and source.kind not in ("slot", "constant"):
            said = str(source.keys[-1]) if source.keys else ""
            name = said if names_an_id(said) or plain(said) in _NAMES else "id"
        if f"{{{name}}}" in path:
            name = f"own_{name}"
        path += f"{{{name}}}"
    path = path.partition("?")[0].removeprefix(create.base_path)
    yield _bare(undo.request.method, path, create.base_path)
    if undo.request.method == "DELETE" and not read_route(path).tail:
        yield _bare("GET", path, create.base_path)
        if read_route(create.path).tail:
            yield _bare("GET", create.path, create.base_path)


def _same_route(one: Operation, other: Operation) -> bool:
    return one.method == other.method and read_route(one.path).shape == read_route(other.path).shape


async def _read_beside(api: Api, write: Operation, client: Client) -> Operation | None:
    """The GET of a write's own path, if the server has one: it shows whether that is a setting."""
    if write.method == "GET" or "{" in write.path or write.responses:
        return None
    read = _bare("GET", write.path, write.base_path)
    graph = build_graph(replace(api, operations=(read,)))
    if skip_reason(graph, graph.nodes[read.endpoint], allow_destructive=False, logged_in=True):
        return None
    request = Request("GET", write.base_path + write.path.partition("#")[0])
    return read if (await client.send(request, read.endpoint)).status == 200 else None
