"""The arguments that let a finding's curl command log in, with no credential in them."""

import re
import shlex

from ...core.target import Transport
from ...core.urls import public_url
from .login import Login
from .parts import Part


def curl_arguments(login: Login, transport: Transport, user: str = "") -> list[str]:
    """Shell-ready words. Each secret is an environment variable, for the shell to expand.

    The variables of any but the main user end in their name.
    """
    words, end = connection_arguments(transport), f" {user}".upper().rstrip().replace(" ", "_")
    for part in login.parts:
        if part.location == "header" and login.basic and part.prefix == "Basic ":
            words += ["-u", f'"$RUBRIC_USERNAME{end}:$RUBRIC_PASSWORD{end}"']
        elif part.location == "header":
            words += ["-H", f'"{_text(part, ": ", end)}"']
        elif part.location == "query":
            words += ["--url-query", f'"{_text(part, "=", end)}"']
    if cookies := [_text(part, "=", end) for part in login.parts if part.location == "cookie"]:
        words += ["-b", f'"{"; ".join(cookies)}"']
    return words


def connection_arguments(transport: Transport) -> list[str]:
    words = []
    if transport.allow_self_signed:
        words.append("-k")
    if transport.http2:
        words.append("--http2")
    files = {
        "--cacert": transport.ca_file,
        "--cert": transport.client_cert,
        "--key": transport.client_key,
    }
    for flag, path in files.items():
        if path:
            words += [flag, shlex.quote(path)]
    for host, port, addresses in transport.resolve:
        listed = ",".join(f"[{it}]" if ":" in it else it for it in addresses)
        words += ["--resolve", shlex.quote(f"{host}:{port}:{listed}")]
    if transport.proxy:
        has_secret = public_url(transport.proxy) != transport.proxy
        words += ["-x", '"$RUBRIC_PROXY"' if has_secret else shlex.quote(transport.proxy)]
    return words


def _text(part: Part, separator: str, end: str) -> str:
    """What goes between double quotes."""
    public = part.name + separator + part.prefix + ("" if part.variable else part.value)
    # A backslash does not stop history expansion at `!`, but single quotes do.
    escaped = re.sub(r'([\\"$`])', r"\\\1", public).replace("!", "\"'!'\"")
    return escaped + (f"${part.variable}{end}" if part.variable else "")
