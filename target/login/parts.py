"""The pieces that are added to every request, and where each one travels."""

import base64
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...core.operation import Api, Location, SecurityScheme
from ...core.options import LoginOptions, Options
from ...core.secret_shapes import CREDENTIAL_NAME
from ...core.target import Credentials
from ...core.typed_values import cookie_pairs

TOKEN_VARIABLE = "RUBRIC_AUTH_TOKEN"
KEY_VARIABLE = "RUBRIC_AUTH_KEY"
_PUBLIC_HEADER = re.compile(
    r"^(accept|content-|user-agent|host|origin|referer|cache-|prefer|x-forwarded-|x-requested-)"
    r"|(\bid|version|tenant)$",
    re.IGNORECASE,
)
_SCHEME_WORD = re.compile(r"[A-Za-z][\w-]* +(?=\S)")


@dataclass(frozen=True, repr=False)
class Part:
    location: Location
    name: str
    value: str
    prefix: str = ""  # such as "Bearer "; travels before the value, and is no secret
    variable: str = ""  # stands for the value in curl commands; empty when it is no secret
    credential: bool = True  # False when it is only hidden because it might be one

    @property
    def place(self) -> tuple[Location, str]:
        return self.location, self.name.lower() if self.location == "header" else self.name


def given_credentials(options: Options) -> Credentials:
    """What can be sent before the document is known, such as to fetch the document."""
    login = options.login
    parts = given_parts(options, None)
    if login.token:
        parts = joined(parts, token_placements(login.token, login, None)[:1])
    if login.username and login.auth == "basic":
        parts = joined(parts, [basic_part(login.username, login.password or "")])
    return credentials_of(parts)


def given_parts(options: Options, api: Api | None) -> list[Part]:
    """Headers, cookies and the API key: those that need no request and no trial."""
    parts: list[Part] = []
    for name, value in options.headers:
        parts += header_parts(name, value, api)
    others = [cookie_part(name, value) for name, value in options.login.cookies]
    if options.login.api_key:
        others.append(_key_part(options.login.api_key, options.login.api_key_in, api))
    return joined(parts, others)


def joined(first: list[Part], second: Iterable[Part]) -> list[Part]:
    """Both, but the first keeps every place that it fills."""
    taken = {part.place for part in first}
    return first + [part for part in second if part.place not in taken]


def credentials_of(parts: list[Part]) -> Credentials:
    def at(location: Location) -> tuple[tuple[str, str], ...]:
        return tuple((p.name, p.prefix + p.value) for p in parts if p.location == location)

    return Credentials(at("header"), at("query"), at("cookie"))


def token_placements(token: str, login: LoginOptions, api: Api | None) -> list[Part]:
    """The ways in which this API may expect a token, the likeliest first."""
    part = Part("header", "Authorization", token, "Bearer ", TOKEN_VARIABLE)
    if login.token_header:
        name, _, template = login.token_header.partition(": ")
        return [replace(part, name=name, prefix=template.removesuffix("{token}"))]
    if _SCHEME_WORD.match(token):
        return [replace(part, prefix="")]
    placements = []
    for scheme in used_schemes(api):
        if scheme.kind in ("bearer", "oauth2"):
            placements.append(part)
        elif scheme.kind == "api_key" and scheme.name.lower() == "authorization":
            # Documents describe such a header's prefix in prose, if at all.
            placements += [replace(part, prefix=prefix) for prefix in ("Bearer ", "Token ", "")]
        elif scheme.kind == "api_key":
            placements.append(replace(part, location=scheme.location, name=scheme.name, prefix=""))
    return list(dict.fromkeys([*placements, part]))


def basic_part(username: str, password: str) -> Part:
    value = base64.b64encode(f"{username}:{password}".encode(errors="surrogateescape")).decode()
    return Part("header", "Authorization", value, "Basic ", TOKEN_VARIABLE)


def cookie_part(name: str, value: str) -> Part:
    return Part("cookie", name, value, variable=variable_name(f"cookie_{name}"))


def used_schemes(api: Api | None) -> list[SecurityScheme]:
    """The document's security schemes, those that most operations accept first."""
    if api is None:
        return []
    uses = Counter(name for op in api.operations for choice in op.security for name in choice)
    names = [name for name in api.security_schemes if uses[name] or not uses]
    return [api.security_schemes[name] for name in sorted(names, key=lambda name: -uses[name])]


def scheme_place(scheme: SecurityScheme) -> tuple[Location, str]:
    return Part(scheme.location, scheme.name, "").place


def header_parts(name: str, value: str, api: Api | None) -> list[Part]:
    if name.lower() == "cookie":
        try:
            return [cookie_part(*pair) for pair in cookie_pairs(value)]
        except ValueError:
            pass  # not name=value pairs, so it travels as it was typed
    if name.lower() == "authorization":
        prefix = word[0] if (word := _SCHEME_WORD.match(value)) else ""
        return [Part("header", name, value.removeprefix(prefix), prefix, TOKEN_VARIABLE)]
    declared = ("header", name.lower()) in map(scheme_place, used_schemes(api))
    credential = declared or bool(CREDENTIAL_NAME.search(name))
    # A long value under an unknown name may be a secret. Hiding "1" would garble every report.
    hidden = credential or (len(value) >= 8 and not _PUBLIC_HEADER.search(name))
    variable = variable_name(name) if hidden else ""
    return [Part("header", name, value, variable=variable, credential=credential)]


def _key_part(key: str, place: str | None, api: Api | None) -> Part:
    part = Part("header", "X-API-Key", key, variable=KEY_VARIABLE)
    if place:
        location, _, name = place.partition(":")
        places: dict[str, Location] = {"header": "header", "query": "query", "cookie": "cookie"}
        return replace(part, location=places[location], name=name)
    schemes = [scheme for scheme in used_schemes(api) if scheme.kind == "api_key"]
    if not schemes:
        return part
    scheme = min(schemes, key=lambda scheme: scheme.location == "cookie")  # a session, most often
    return replace(part, location=scheme.location, name=scheme.name)


def variable_name(name: str) -> str:
    return "RUBRIC_" + re.sub(r"[^A-Za-z0-9]", "_", name).upper()
