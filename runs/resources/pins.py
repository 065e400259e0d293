"""Values that the user fixed in rubric.toml."""

from collections.abc import Iterator
from difflib import get_close_matches

from ...core.case import Inputs, Spot
from ...core.errors import UsageError
from ...core.operation import Api, Json, Operation
from ...core.options import ANONYMOUS, PLAIN_ROLE, THROWAWAY, EndpointOptions, Options
from ...core.secret_shapes import is_secret_name
from ...fuzzer.graph import Effect, Graph, Node


def check_pins(options: Options, api: Api) -> None:
    operations = {operation.endpoint: operation for operation in api.operations}
    for endpoint, settings in options.endpoints.items():
        where = f"{settings.source}: " if settings.source else ""
        if endpoint not in operations:
            near = get_close_matches(endpoint, operations, 1)
            raise UsageError(
                f"{where}the document has no endpoint {endpoint!r}.",
                f"Did you mean {near[0]!r}?" if near else "`rubric inspect` lists the endpoints.",
            )
        roles = {user.role or PLAIN_ROLE for user in options.users} or {PLAIN_ROLE}
        for role in sorted(settings.access.keys() - roles - {ANONYMOUS, THROWAWAY}):
            if options.users:  # without them, a run says that it could not check this
                raise UsageError(
                    f"{where}no user has the role {role!r}, which {endpoint} names.",
                    f"The roles: {', '.join(sorted(roles))}, {THROWAWAY} and {ANONYMOUS}.",
                )
        check_params(operations[endpoint], settings)


def check_params(operation: Operation, settings: EndpointOptions) -> None:
    where = f"{settings.source}: " if settings.source else ""
    for name in settings.params:
        if parameter_spot(operation, name) is None:
            declared = [parameter.name for parameter in operation.parameters]
            raise UsageError(
                f"{where}{operation.endpoint} has no parameter {name!r}.",
                f"Its parameters: {', '.join(declared) or 'none'}.",
            )


def pinned(
    options: Options, graph: Graph, node: Node, inputs: Inputs, given: EndpointOptions | None
) -> dict[Spot, Json]:
    """Each pinned value of one request, by where it goes."""
    pins: dict[Spot, Json] = {}
    settings = given or options.endpoints.get(node.endpoint)
    if options.values:
        names = ((s, s[-1]) for s, _ in inputs.walk() if s[0] == "body" and len(s) > 1)
        pins |= {spot: options.values[str(n)] for spot, n in names if n in options.values}
    for name, value in (*options.values.items(), *(settings.params.items() if settings else ())):
        if spot := parameter_spot(node.operation, name):
            pins[spot] = value
    if settings and settings.body is not None:
        pins |= dict(_leaves(settings.body, ("body",)))
    if node.writes and node.effect is not Effect.CREATE and not options.allow_destructive:
        # A pinned ID is the user's own row. Where the run can make one, writes go to that instead.
        for name, need in list(node.path_needs.items())[-1:]:
            if graph.kinds[need.kinds[0]].makers:
                pins.pop(("path", name), None)
    return pins


def pinned_for_it(options: Options, node: Node, given: EndpointOptions | None = None) -> set[Spot]:
    """The path values that the user gave for this very write, and so means it to change."""
    settings = given or options.endpoints.get(node.endpoint)
    if settings is None or node.effect is Effect.DELETE:
        return set()
    return {("path", name) for name in settings.params if name in node.path_needs}


def parameter_spot(operation: Operation, name: str) -> Spot | None:
    for parameter in operation.parameters:
        any_case = parameter.location == "header" and parameter.name.lower() == name.lower()
        if parameter.name == name or any_case:
            return parameter.location, parameter.name
    return None


def _leaves(value: Json, spot: Spot) -> Iterator[tuple[Spot, Json]]:
    if isinstance(value, dict) and value:
        for key, child in value.items():
            yield from _leaves(child, (*spot, key))
    else:
        yield spot, value


def pinned_secrets(options: Options) -> list[str]:
    tables = [options.values]
    steps = (step.values for journey in options.journeys for step in journey.steps)
    for settings in (*options.endpoints.values(), *steps):
        tables += [settings.params, settings.body if isinstance(settings.body, dict) else {}]
    return [
        v for t in tables for name, v in t.items() if isinstance(v, str) and is_secret_name(name)
    ]
