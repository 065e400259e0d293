"""How a document says that its operations are protected."""

from typing import cast

from ...core.operation import Location, SecurityScheme
from .nodes import DocNode
from .parameters import TOKEN
from .references import RefResolver

_SWAGGER_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}


def read_schemes(refs: RefResolver) -> dict[str, SecurityScheme]:
    sections = (
        refs.root["securityDefinitions"],
        refs.follow(refs.root["components"])["securitySchemes"],
    )
    return {
        name: _scheme(refs.follow(entry))
        for section in sections
        for name, entry in refs.follow(section).entries()
    }


def read_security(operation: DocNode, refs: RefResolver) -> tuple[tuple[str, ...], ...]:
    """The alternatives, each with the names of the schemes that it needs together."""
    holder = refs.root if operation["security"].value is None else operation
    return tuple(
        (entry.text(),) if entry.text() else tuple(name for name, _ in entry.entries())
        for entry in refs.follow(holder["security"]).elements()
    )


def _scheme(node: DocNode) -> SecurityScheme:
    kind = node["type"].text().lower()
    kind = node["scheme"].text().lower() if kind == "http" else kind
    if kind == "basic":
        return SecurityScheme("basic")
    if kind in ("bearer", "openidconnect"):
        return SecurityScheme("bearer")
    if kind == "oauth2":
        flow = node["flow"].text()
        flows = [*node["flows"].entries(), (_SWAGGER_FLOWS.get(flow, flow), node)]
        urls = {name: url for name, entry in flows if (url := entry["tokenUrl"].text())}
        return SecurityScheme("oauth2", token_urls=urls)
    if kind == "apikey":
        where, name = node["in"].text().lower(), node["name"].text()
        if (where == "query" and name) or (where in ("header", "cookie") and TOKEN.fullmatch(name)):
            return SecurityScheme("api_key", cast(Location, where), name)
        node.warn("needs a `name`, and an `in` of header, query or cookie; pass the key with -H")
    return SecurityScheme("other")
