"""Path, query, header and cookie parameters of either dialect, and the path that holds them."""

import re
from dataclasses import replace
from typing import Any, cast

from ...core.operation import Location, Parameter, Schema
from .keywords import examples_of, types_of
from .nodes import DocNode, brief
from .schemas import Schemas
from .subschemas import merged_parts, target

_STYLES = {  # the default comes first
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}
_DELIMITED = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_LOCATIONS = {
    **{name: name for name in (*_STYLES, "body", "querystring")},
    **dict.fromkeys(("formdata", "form"), "formData"),
    "headers": "header",
    "cookies": "cookie",
}
# The sender writes these. OpenAPI 3 also says to ignore parameters named Accept and Authorization.
_FRAMING = ("content-type", "content-length", "transfer-encoding", "connection", "host")
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# As routers write them: {id:[0-9]{3}}, {+id}, {id*}, <int:id> and :id.
_ROUTER_FORMS = re.compile(
    r"\{[+*]*([\w.-]+)(?:[+*?]|\s*[:=](?:[^{}]|\{[^{}]*\})*)?\}|<(?:\w+:)?(\w+)>|(?<=/):(\w+)"
)
# A resource name, as gRPC gateways write it: `{name=shelves/*}`, or the pattern `shelves/[^/]+`.
_TEMPLATE = re.compile(r"\{([\w.]+)=(\w+(?:/(?:\w+|\*))+)\}")
_RESOURCE_NAME = re.compile(r"\w+(/(\w+|\[\^/\]\+))+")


def declared_parameters(holders: list[DocNode], schemas: Schemas) -> dict[tuple[str, str], DocNode]:
    """By location and name. A later holder's parameter replaces an earlier one's."""
    found: dict[tuple[str, str], DocNode] = {}
    for holder in holders:
        own = set()
        for entry in schemas.refs.follow(holder["parameters"]).elements():
            node = schemas.refs.follow(entry)
            if node.is_mapping() and (key := _identity(node)):
                if key in own:
                    entry.warn(f"repeats the parameter {brief(key[1])}; the last is used")
                own.add(key)
                found[key] = node
    return found


def read_parameter(node: DocNode, where: str, schemas: Schemas) -> Parameter | None:
    """None for a parameter that Rubric must not generate."""
    name, dialect = node["name"].text(), schemas.dialect
    if where == "header":
        ignored = _FRAMING if dialect == "2.0" else (*_FRAMING, "accept", "authorization")
        if name.lower() in ignored:
            return None
    if where in ("header", "cookie") and not TOKEN.fullmatch(name):
        node["name"].warn(f"{brief(name)} cannot be the name of a {where}; ignored")
        return None
    media_type, described = next(node["content"].entries(), (None, node))
    described = schemas.refs.follow(described)
    schema = value_schema(described, schemas, dialect)
    if _is_untyped_object(schema, schemas):
        schema = {}
    if where == "querystring":
        is_form = "x-www-form-urlencoded" in (media_type or "x-www-form-urlencoded")
        style, explode = "form" if is_form else "querystring", True
        where, media_type = "query", None if is_form else media_type
    else:
        style, explode = style_of(node, where, dialect)
    holders = [node] if described is node else [node, described]
    examples = [e for h in holders for e in examples_of(h, schemas.refs, types_of(schema))]
    return Parameter(
        name=name,
        location=cast(Location, where),
        schema=schema,
        required=where == "path" or node["required"].flag(),
        style=style,
        explode=explode,
        allow_reserved=node["allowReserved"].flag(),
        media_type=media_type,
        examples=tuple(examples),
        description=node["description"].text(),
    )


def value_schema(node: DocNode, schemas: Schemas, dialect: str) -> Schema:
    """OpenAPI 3 has a `schema`; Swagger writes the same keywords on the parameter itself."""
    if node["schema"].value is not None:
        return schemas.convert(node["schema"])
    if "name" not in node:
        return {}
    if "type" in node and dialect != "2.0":
        node["type"].warn("belongs under `schema` in OpenAPI 3; read so")
    own: dict[str, Any] = {
        key: value for key, value in node.value.items() if key not in ("required", "description")
    }
    schema = schemas.convert(DocNode(own, node.file, node.parent, node.key))
    if isinstance(schema, dict) and "type" not in schema and "enum" not in schema:
        if "type" not in node:
            node.warn("has no type; read as a string")
        return {"type": "array" if "items" in schema else "string"} | schema
    return schema


def style_of(node: DocNode, where: str, dialect: str) -> tuple[str, bool]:
    """The style, and whether it explodes."""
    default = _STYLES[where][0]
    if "collectionFormat" in node or (dialect == "2.0" and "style" not in node):
        declared = node["collectionFormat"].text() or "csv"
        if declared not in ("csv", "multi", *_DELIMITED):
            node["collectionFormat"].warn(f"{brief(declared)} is not a format; read as csv")
        return _DELIMITED.get(declared, default), declared == "multi" and default == "form"
    style = node["style"].text() or default
    if style not in _STYLES[where]:
        node["style"].warn(f"{brief(style)} is not a style for the {where}; read as {default}")
        style = default
    return style, node["explode"].flag(style in ("form", "cookie", "deepObject"))


def _is_untyped_object(schema: Schema, schemas: Schemas) -> bool:
    """NestJS refers to an empty `Object` for a parameter whose type it cannot see."""
    empty = schemas.defs.get("Object") == {"type": "object", "properties": {}}
    return empty and any(target(part) == "Object" for part in merged_parts(schema, schemas.defs))


def _identity(node: DocNode) -> tuple[str, str] | None:
    declared, name = node["in"].text(), node["name"].text()
    where = _LOCATIONS.get(declared.strip().lower())
    if where is None:
        node["in"].warn(f"{brief(node['in'].value)} is not a location; the parameter is ignored")
        return None
    if where != declared:
        node["in"].warn(f"{brief(declared)} is not a location; read as {where}")
    if where == "body":
        return where, ""
    if not name:
        node.warn("has no name; ignored")
        return None
    return where, name.lower() if where == "header" else name


def agree(
    path: str, parameters: list[tuple[Parameter, DocNode]], item: DocNode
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


def _plain_path(key: str, declared: set[str], item: DocNode) -> str:
    def plain(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        is_literal = found[0][1:-1] in declared or (found[3] and name not in declared)
        return found[0] if is_literal else f"{{{name}}}"

    path = _ROUTER_FORMS.sub(plain, key.strip())
    path = path if path.startswith("/") else f"/{path}"
    if path != key:
        item.warn(f"is not a path as OpenAPI writes them; read as {path}")
    return path
