"""Where servers keep their documents, and how a documentation page points to one."""

import html
import json
import re
from dataclasses import dataclass
from urllib.parse import urljoin

from ...fuzzer.spec.files import origin_of
from .address import Address

DOCUMENTS = (
    "/openapi.json",
    "/openapi.yaml",
    "/swagger.json",
    "/swagger.yaml",
    "/openapi.yml",
    "/v3/api-docs",  # springdoc
    "/v2/api-docs",  # Springfox
    "/swagger/v1/swagger.json",  # Swashbuckle
    "/openapi/v1.json",  # ASP.NET Core
    "/swagger/doc.json",  # swag
    "/api-json",  # NestJS
    "/docs-json",
    "/documentation/json",  # Fastify
    "/docs/json",
    "/q/openapi",  # Quarkus
    "/openapi",  # MicroProfile
    "/api/schema/",  # drf-spectacular
    "/schema/openapi.json",  # Litestar
    "/apispec_1.json",  # Flasgger
    "/spec.json",
    "/__api__",  # Cornice
    "/api-docs.json",
    "/api-docs",
    "/docs/openapi.json",
    "/.well-known/openapi.json",
    "/api/openapi.json",
    "/api/swagger.json",
    "/api/v1/openapi.json",
    "/v1/openapi.json",
)
_PAGES = ("/docs", "/swagger-ui/index.html", "/swagger/index.html", "/redoc", "/api/docs")
# The end of a path that names a document or its page, and so is no part of the API's base path.
_DOCUMENT_TAIL = re.compile(
    r"""(?: /v[23]/api-docs (/.*)? | /swagger/[^/]+/swagger\.\w+ | /doc(s|umentation)/(json|yaml)
      | (/(q|specs?|static|assets|\.well-known) (?=/))?
        (/(docs?|documentation|redoc|rapidoc|scalar|api-?docs?|swagger(-?ui)?|openapi|schema
           |__api__|(api|docs)-(json|yaml)))*
        (/[^/]+\.(json|ya?ml|html?))?
    )$""",
    re.I | re.X,
)
_POINTER = re.compile(
    r"""(?:\b(?:url|configUrl|spec-?url|apiDescriptionUrl)\\?["']?\s*[:=]|Redoc\.init\()"""
    r"""\s*\\?["']([^"'\s<>]+?)\\?["']"""
    r"""|src=["']([^"'\s]*(?:swagger-(?:initializer|ui-init)|\bindex)\.js)["']""",
    re.I,
)
_EMBEDDED = re.compile(r"""["']?\b(?:swaggerDoc|spec)["']?\s*:\s*(?=\{\s*")""")
_MAX_POINTERS = 6


@dataclass(frozen=True)
class Place:
    url: str
    is_page: bool = False  # may point to the document, and not be it
    above: bool = False  # outside the path that the user typed


def base_of(path: str) -> str:
    """`path` without a document's or page's name at its end: `/api` for `/api/docs`."""
    return _DOCUMENT_TAIL.sub("", path.rstrip("/"), count=1)


def places(address: Address) -> list[Place]:
    """Where to look, in order. What may be an operation of the API comes late."""
    origin, typed, base = address.origin, address.path.rstrip("/"), base_of(address.path)
    itself = Place(address.url, is_page=True)
    found = [itself] if base != typed or address.query else []
    found += _under(origin + base, above=False)
    if base != typed and "." not in typed.rpartition("/")[2]:  # an API may be called /docs
        found += [Place(origin + typed + name) for name in DOCUMENTS[:3]]
    found.append(itself)
    while base:
        base = base.rpartition("/")[0]
        nearby = _under(origin + base, above=True)
        found += nearby[:3] if base else nearby
    return found


def pointers(page: bytes, url: str) -> list[str]:
    """The URLs that a Swagger UI, ReDoc or similar page loads its document from."""
    found = []
    for match in _POINTER.finditer(page.decode(errors="replace")):
        text = html.unescape(match[1] or match[2]).replace("\\/", "/").replace("\\u002D", "-")
        try:
            found.append(urljoin(url, text).partition("#")[0])
        except ValueError:
            continue
    found.sort(key=lambda link: origin_of(link) != origin_of(url))
    return list(dict.fromkeys(found))[:_MAX_POINTERS]


def embedded(page: bytes) -> bytes:
    """A document that a page carries inside its script, as swagger-ui-express does."""
    text = page.decode(errors="replace")
    if found := _EMBEDDED.search(text):
        try:
            _, end = json.JSONDecoder().raw_decode(text, found.end())
        except (ValueError, RecursionError):
            return b""
        return text[found.end() : end].encode()
    return b""


def _under(prefix: str, *, above: bool) -> list[Place]:
    return [
        Place(prefix + name, name in (*_PAGES, "/api-docs"), above) for name in DOCUMENTS + _PAGES
    ]
