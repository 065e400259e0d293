"""Names every place besides the target that a command sends to, before it sends anything.

A `rubric.toml` comes with a checkout, and can point the user's own token or key anywhere. So each
line says what the place gets, and where the setting came from.
"""

from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from ..core.options import LlmOptions, Options
from ..core.text import plain
from ..core.urls import public_url
from ..target.discover.address import names_file, parse_address
from .console import notify

Places = Mapping[str, str]  # where each setting was given, as in "proxy (rubric.toml, line 3)"

_RUN_DATA = "outlines of operations, and redacted requests and answers"


def announce(options: Options, places: Places, *, timed: bool = False) -> None:
    """Only a `timed` command uses a scheduler."""
    for line in _recipients(options, places, timed):
        notify(line)
    announce_llm(options.llm, places, _RUN_DATA)


def announce_llm(llm: LlmOptions, places: Places, data: str) -> None:
    if llm.provider == "none" or not llm.api_key:  # without a key, the command is refused
        return
    from ..llm.client import PROVIDERS

    url = llm.base_url or PROVIDERS[llm.provider].default_url
    key = places.get(f"{llm.provider}_api_key", "the prompt")
    given = places.get(f"{llm.provider}_base_url") or places["provider"]
    notify(_line(f"The LLM at {public_url(url)}", f"your key from {key}, and {data}", given))
    if proxy := _system_proxy(url):
        gets = "what the LLM gets, which it can read unless that address is https"
        notify(_line(f"The proxy {public_url(proxy)}", gets, "the system's proxy settings"))


def _recipients(options: Options, places: Places, timed: bool) -> Iterator[str]:
    if proxy := options.transport.proxy:
        gets = "every request and answer, with your credentials, and can read those not under https"
        yield _line(f"The proxy {public_url(proxy)}", gets, places["proxy"])
    for host, port, addresses in options.transport.resolve:
        gets = f"all that is meant for {plain(host)}:{port}"
        yield _line(", ".join(addresses), gets, places["resolve"])
    login = options.login
    if login.username or login.client_id or login.login_body:
        gets = "your name and password" if login.username else "your login's secret"
        if login.client_secret:
            gets = f"{gets}, and the client's secret" if login.username else "the client's secret"
        if login.token_url and "//" in login.token_url:
            yield _line(f"The token URL {public_url(login.token_url)}", gets, places["token_url"])
        if login.login_url and "//" in login.login_url:
            yield _line(f"The login URL {public_url(login.login_url)}", gets, places["login_url"])
    if options.spec and not names_file(options.spec):
        origin = parse_address(options.spec).origin
        if not options.url or origin != parse_address(options.url).origin:
            gets = "requests for the document, without your credentials"
            yield _line(origin, gets, places["spec"])
    for url in options.allow_ref_origins:
        gets = "requests for files that the document refers to, without your credentials"
        yield _line(parse_address(url).origin, gets, places["allow_ref_origin"])
    if options.otlp:
        gets = "the endpoints' names, counts and times"
        yield _line(f"The collector {public_url(options.otlp)}", gets, places["otlp"])
    if timed and options.scheduler:
        gets = "your credentials, the planned requests and the rules, for its workers"
        yield _line(f"The scheduler {public_url(options.scheduler)}", gets, places["scheduler"])


def _line(who: str, gets: str, given: str) -> str:
    return f"{who} gets {gets}. Set by {given}."


def _system_proxy(url: str) -> str | None:
    """The providers' SDKs obey HTTPS_PROXY and the like, which traffic to the target does not."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if proxy_bypass(parts.hostname or ""):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
