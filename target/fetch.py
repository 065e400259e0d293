"""One bounded httpx call for documents and logins, and its errors as messages with a remedy."""

import errno
import socket
import ssl
from contextlib import aclosing
from urllib.parse import urlsplit

import anyio
import httpx
from anyio.streams.tls import TLSStream

from ..core.errors import TargetError
from ..core.target import Credentials, Target
from ..engine.http.httpx import causes, open_transport
from ..engine.http.message import USER_AGENT
from ..engine.http.tls import tls_context


def http_client(target: Target) -> httpx.AsyncClient:
    """For the target's origin alone. It follows no redirect, and takes no proxy from a variable."""
    return httpx.AsyncClient(
        transport=open_transport(target),
        timeout=target.transport.timeout,
        headers={"User-Agent": USER_AGENT},
        trust_env=False,
    )


async def fetch(
    client: httpx.AsyncClient, request: httpx.Request, credentials: Credentials, limit: int
) -> tuple[httpx.Response, bytes]:
    """The answer and its body, which is longer than `limit` if it was cut short."""
    headers = httpx.Headers(list(credentials.headers), encoding="latin-1")
    if credentials.cookies:
        headers["Cookie"] = "; ".join(map("=".join, credentials.cookies))
    request.headers = httpx.Headers(request.headers.raw, encoding="latin-1")
    request.headers.update(headers)
    if credentials.query:
        request.url = request.url.copy_merge_params(credentials.query)
    body = bytearray()
    async with aclosing(await client.send(request, stream=True)) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > limit:
                break
    return response, bytes(body)


async def check_reachable(target: Target) -> None:
    """Connects and shakes hands, and sends no request. With a proxy, only the proxy is tried."""
    transport = target.transport
    if transport.app is not None:
        return
    if transport.proxy:
        await open_transport(target).aclose()  # refuses an address that httpx cannot use
        proxy = urlsplit(transport.proxy)
        address = f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"  # without its password
        place, name, context = Target(address), f"the proxy {address}", None
    else:
        place, name = target, target.origin
        context = tls_context(transport) if target.secure else None
    try:
        with anyio.fail_after(transport.timeout):
            address = next(iter(place.addresses), place.host)
            async with await anyio.connect_tcp(address, place.port) as stream:
                if context:
                    await TLSStream.wrap(
                        stream, hostname=place.host, ssl_context=context, standard_compatible=False
                    )
    except (OSError, UnicodeError, anyio.BrokenResourceError, anyio.EndOfStream) as error:
        raise translate(error, name) from error


def translate(error: BaseException, url: str) -> TargetError:
    """The cause and remedy of a failure to talk to `url`."""
    for cause in reversed(list(causes(error))):
        if found := _explain(cause, url):
            return found
    detail = str(error) or type(error).__name__
    return TargetError(
        f"The connection to {url} failed: {detail}",
        "Check the URL's scheme (http or https) and port, and that an HTTP server runs there.",
    )


def _explain(error: BaseException, url: str) -> TargetError | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        return TargetError(
            f"The certificate of {url} does not verify: {error.verify_message}",
            "If you trust this server, add --allow-self-signed, or name its issuer with --ca-file.",
        )
    if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLWantReadError):
        reason = (getattr(error, "reason", None) or "closed").lower().replace("_", " ")
        hint = "If the server speaks plain HTTP on this port, use http:// in the URL."
        if "certificate" in reason or "unknown ca" in reason:
            hint = "Give a certificate that it accepts with --client-cert and --client-key."
        return TargetError(f"The TLS handshake with {url} failed: {reason}", hint)
    if isinstance(error, socket.gaierror | UnicodeError):
        return TargetError(
            f"Cannot find the host of {url}", "Check the name's spelling, and your DNS or VPN."
        )
    if isinstance(error, ConnectionRefusedError):
        return TargetError(
            f"Cannot connect to {url}: the connection was refused",
            "Start the server, or check the URL's host and port.",
        )
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return TargetError(
            f"No answer from {url} in time",
            "Check that the server is up and can be reached from here, or raise --timeout.",
        )
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        return TargetError(
            f"Cannot connect to {url}: too many open files", "Raise the limit with `ulimit -n`."
        )
    return None
