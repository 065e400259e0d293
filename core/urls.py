"""URLs as they may be shown. A key can stand in the user, the query or the fragment.

Its parameter can have any name, so only the few that are known to choose a document are kept.
"""

import re
from urllib.parse import unquote, unquote_plus

from .secret_shapes import MASK, is_secret_name, is_wording

_PUBLIC_PARAMETERS = {"format", "group", "lang", "type", "v", "version", "api-version"}
_USER = re.compile(r"(?<=://)[^\s/?#]*@")
_PARAMETER = re.compile(r"(?<=[?&#])([\w.%\[\]-]{1,64})=([^\s&#'\"]*)")


def is_public_parameter(name: str) -> bool:
    return name.lower() in _PUBLIC_PARAMETERS


def public_url(url: str) -> str:
    """The URL without whatever could be a key. It holds no mask, so it can still be requested."""
    place, _, query = _USER.sub("", url).partition("#")[0].partition("?")
    kept = [pair for pair in query.split("&") if is_public_parameter(pair.partition("=")[0])]
    return f"{place}?{'&'.join(kept)}" if kept else place


def mask_urls(text: str) -> str:
    """`text` with a mask wherever a URL in it, even a mistyped one, could hold a key."""

    def masked(found: re.Match[str]) -> str:
        return found[0] if is_public_parameter(found[1]) else f"{found[1]}={MASK}"

    return _PARAMETER.sub(masked, _USER.sub(f"{MASK}@", text))


def url_secrets(url: str) -> list[str]:
    """The values to look for in other text, since a server may quote them back."""
    secrets = []
    if user := _USER.search(url):
        name, _, password = user[0].removesuffix("@").partition(":")
        secrets.append(unquote(password or name))  # a key given as the name has no password
    for name, value in _PARAMETER.findall(url):
        if is_public_parameter(name):
            continue
        if is_secret_name(name) or (len(value) >= 8 and not is_wording(value)):
            secrets += [unquote(value), unquote_plus(value)]
    return secrets
