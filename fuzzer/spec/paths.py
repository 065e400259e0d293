"""Makes a path's placeholders and its parameters agree."""

import re
from dataclasses import replace

from ...core.operation import Parameter
from .nodes import Node, brief

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# As routers write them: {id:[0-9]{3}}, {+id}, {id*}, <int:id> and :id.
_ROUTER_FORMS = re.compile(
    r"\{[+*]*([\w.-]+)(?:[+*?]|\s*[:=](?:[^{}]|\{[^{}]*\})*)?\}|<(?:\w+:)?(\w+)>|(?<=/):(\w+)"
)
# A resource name, as gRPC gateways write it: `{name=shelves/*}`, or the pattern `shelves/[^/]+`.
_TEMPLATE = re.compile(r"\{([\w.]+)=(\w+(?:/(?:\w+|\*))+)\}")
_RESOURCE_NAME = re.compile(r"\w+(/(\w+|\[\^/\]\+))+")


def agree(
    path: str, parameters: list[tuple[Parameter, Node]], item: Node
) -> tuple[str, tuple[Parameter, ...]]:
    """The path and the parameters, with exactly one path parameter for each placeholder."""
    declared = {p.name: node for p, node in parameters if p.location == "path"}
    templates = dict(_TEMPLATE.findall(path))
    path = _plain_path(path, set(declared), item)
    names = list(dict.fromkeys(_PLACEHOLDER.findall(path)))
    missing = [name for name in names if name not in declared]
    unused = [name for name in declared if name not in names]
    result = []
    for parameter, node in parameters:
        if parameter.location != "path" or parameter.name in names:
            result.append(parameter)
        elif len(missing) == len(unused) == 1:
            meant = missing.pop()
            node["name"].warn(f"{brief(parameter.name)} is not in the path; read as {brief(meant)}")
            result.append(replace(parameter, name=meant))
        else:
            node["name"].warn(f"{brief(parameter.name)} is not in the path; ignored")
    if missing:
        listed = ", ".join(f"{{{name}}}" for name in missing)
        item.warn(f"no path parameter is declared for {listed}; read as a string")
    result += [
        Parameter(name, "path", {"type": "string"}, True, "simple", False) for name in missing
    ]
    return path, tuple(_placed(it, path, templates.get(it.name, "")) for it in result)


def _placed(parameter: Parameter, path: str, template: str) -> Parameter:
    """With what its place in the path says about its value."""
    schema = parameter.schema
    if parameter.location != "path" or not isinstance(schema, dict):
        return parameter
    if template:
        schema = {"pattern": template.replace("*", "[^/]+")} | schema
    if _RESOURCE_NAME.fullmatch(pattern := schema.get("pattern", "").strip("^$")):
        return replace(parameter, schema=schema | {"pattern": f"^{pattern}$"}, style="segments")
    if f"/v{{{parameter.name}}}" in path and schema == {"type": "string"}:
        return replace(parameter, examples=parameter.examples or ("1",))
    return parameter


def _plain_path(key: str, declared: set[str], item: Node) -> str:
    def plain(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        is_literal = found[0][1:-1] in declared or (found[3] and name not in declared)
        return found[0] if is_literal else f"{{{name}}}"

    path = _ROUTER_FORMS.sub(plain, key.strip())
    path = path if path.startswith("/") else f"/{path}"
    if path != key:
        item.warn(f"is not a path as OpenAPI writes them; read as {path}")
    return path
