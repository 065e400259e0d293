"""GET for documents. Credentials go to the typed origin alone; no redirect leaves its origin."""

from dataclasses import dataclass
from urllib.parse import urljoin

import anyio
import httpx

from ...core.errors import DocumentError, TargetError
from ...core.target import Target, Transport
from ...fuzzer.spec.files import origin_of
from ...fuzzer.spec.limits import MAX_BYTES, too_large
from ..fetch import fetch, http_client, translate

_HEADERS = {
    "Accept": "application/json, application/yaml;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
}
_MAX_REDIRECTS = 5


class BehindLogin(DocumentError):
    """The server answered 401 or 403 to a request for the document."""


@dataclass(frozen=True)
class Fetched:
    url: str  # after redirects
    status: int
    body: bytes = b""  # only of a 2xx
    location: str = ""  # of a redirect that was not followed

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def refusal(self) -> DocumentError:
        if self.location:
            return DocumentError(
                f"{shown(self.url)} redirects to {shown(self.location)}, which is not followed.",
                "If the API is there, give that URL. If only its document is, pass it to --spec.",
            )
        if self.status in (401, 403):
            return BehindLogin(
                f"{shown(self.url)} answered {self.status}: the document needs a login.",
                "Pass -H 'Authorization: …', set RUBRIC_AUTH_TOKEN, or use --spec FILE.",
            )
        return DocumentError(
            f"{shown(self.url)} answered {self.status}, not an OpenAPI document.",
            "Check the URL, or pass a saved copy with --spec FILE.",
        )


def shown(url: str) -> str:
    """Without its query, which may hold a key."""
    return url.partition("?")[0]


class Fetcher:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._clients: dict[str, httpx.AsyncClient] = {}  # by origin

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def get(self, url: str) -> Fetched:
        """Raises TargetError when no answer comes, and LimitError for one that is too large."""
        try:
            with anyio.fail_after(self._target.transport.timeout):
                answer = await self._get(url)
                for _ in range(_MAX_REDIRECTS):
                    if origin_of(answer.location) != origin_of(url):
                        break
                    answer = await self._get(answer.location)
                return answer
        except TimeoutError:
            raise TargetError(
                f"{shown(url)} did not answer within {self._target.transport.timeout:g} s.",
                "Raise --timeout, or pass a saved copy of the document with --spec FILE.",
            ) from None
        except (httpx.InvalidURL, ValueError):
            raise TargetError(f"{shown(url)} is, or redirects to, an invalid URL.") from None
        except httpx.HTTPError as error:
            raise translate(error, shown(url)) from None

    def read(self, url: str) -> bytes:
        """For a `$ref`, from the worker thread that reads the document."""
        try:
            answer = anyio.from_thread.run(self.get, url)
        except TargetError as error:
            raise DocumentError(error.message, error.hint) from None
        if not answer.ok:
            raise answer.refusal()
        return answer.body

    async def _get(self, url: str) -> Fetched:
        target, origin = self._target, origin_of(url)
        if origin != target.origin:
            # Credentials, a client certificate, an app and --allow-self-signed are the target's.
            own = target.transport
            plain = Transport(
                own.timeout, ca_file=own.ca_file, proxy=own.proxy, resolve=own.resolve
            )
            target = Target(origin, plain)
        if origin not in self._clients:
            self._clients[origin] = http_client(target)
        client = self._clients[origin]
        request = client.build_request("GET", url, headers=_HEADERS)
        response, body = await fetch(client, request, target.credentials, MAX_BYTES)
        if response.has_redirect_location:
            location = urljoin(url, response.headers["location"])
            return Fetched(url, response.status_code, location=location)
        if not response.is_success:
            return Fetched(url, response.status_code)
        if len(body) > MAX_BYTES:
            raise too_large(shown(url))
        return Fetched(url, response.status_code, body)
