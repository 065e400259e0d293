"""What an operation is documented to answer, and the links from its answers."""

import re
from collections.abc import Callable

from ...core.case import ABSENT
from ...core.operation import Link, Response
from .bodies import JSON, content_of, media_types
from .literals import literal
from .nodes import DocNode
from .schemas import Schemas

_STATUS = re.compile(r"[1-5]([0-9][0-9]|XX)")


def read_responses(
    operation: DocNode, schemas: Schemas, dialect: str, endpoint_of: Callable[[DocNode], str]
) -> dict[str, Response]:
    """`endpoint_of` names the operation that a link leads to, or gives nothing."""
    refs = schemas.refs
    responses = {}
    for key, entry in refs.follow(operation["responses"]).entries():
        status = "default" if key.strip().lower() == "default" else key.strip().upper()
        if status != "default" and not _STATUS.fullmatch(status):
            if not key.startswith("x-"):
                entry.warn("is not a status code; ignored")
            continue
        node = refs.follow(entry)
        content = {name: schema for name, _, schema in content_of(node, schemas)}
        if not content and node["schema"].value is not None:
            if dialect != "2.0":
                node["schema"].warn("belongs under `content` and a media type; read so")
            names = media_types(operation, "produces", schemas) or [JSON, "*/*"]
            content = dict.fromkeys(names, schemas.convert(node["schema"]))
        headers = tuple(name.lower() for name, _ in refs.follow(node["headers"]).entries())
        declared = refs.follow(node["links" if "links" in node else "x-links"])
        links = tuple(
            Link(endpoint, _link_parameters(link))
            for link in (refs.follow(entry) for _, entry in declared.entries())
            if link.is_mapping() and (endpoint := endpoint_of(link))
        )
        responses[status] = Response(content, headers, links, node["description"].text())
    return responses


def _link_parameters(link: DocNode) -> dict[str, object]:
    values = {name: literal(entry.value) for name, entry in link["parameters"].entries()}
    return {name: value for name, value in values.items() if value is not ABSENT}
