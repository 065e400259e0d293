"""Requests to an OCI registry, and their failures in words.

oras supplies the URLs, the uploads and the token exchange. It sets no timeout and retries a wrong
password for two minutes, so requests and downloads are done here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import requests
from oras.auth.utils import get_basic_auth, parse_auth_header
from oras.provider import Registry
from requests.adapters import HTTPAdapter

from ..core.loopback import is_loopback
from .credentials import Account
from .format.model import PackError
from .reference import PackAddress

TIMEOUT = (5.0, 15.0)  # seconds to connect, and between bytes
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


class NotInRegistryError(PackError):
    """The registry answered 404."""


class _Adapter(HTTPAdapter):
    def __init__(self, address: PackAddress) -> None:
        super().__init__()
        self._address = address

    def send(
        self, request: requests.PreparedRequest, *args: Any, **kwargs: Any
    ) -> requests.Response:
        url = urlsplit(request.url or "")
        exposed = url.scheme == "http" and not is_loopback(url.hostname or "")
        if exposed and "Authorization" in request.headers and url.netloc != self._address.host:
            raise PackError(
                f"{self._address} asked for the password at {url.netloc}, without TLS.",
                "Tell the registry's operator. Nothing was sent there.",
            )
        kwargs["timeout"] = TIMEOUT
        return super().send(request, *args, **kwargs)


class RegistryClient(Registry):  # type: ignore[misc]
    def __init__(self, address: PackAddress, account: Account | None) -> None:
        super().__init__(hostname=address.host, insecure=address.scheme == "http")
        self._address = address
        self._account = account
        self._authorization: dict[str, str] = {}
        self.session.auth = lambda request: request  # or ~/.netrc would replace the header
        for prefix in ("http://", "https://"):
            self.session.mount(prefix, _Adapter(address))
        if account:
            self.auth.set_basic_auth(account.username, account.password)

    def do_request(
        self,
        url: str,
        method: str = "GET",
        data: bytes | None = None,
        headers: dict[str, str] | None = None,
        stream: bool = False,
    ) -> requests.Response:
        send = partial(self.session.request, method, url, data=data, stream=stream, verify=True)
        own = self._is_own(url)
        response: requests.Response = send(
            headers=(headers or {}) | (self._authorization if own else {})
        )
        if response.status_code == 401 and own and self._is_own(response.url):
            response.close()
            self._answer(response.headers.get("WWW-Authenticate", ""))
            response = send(headers=(headers or {}) | self._authorization)
        if response.status_code >= 400 and not (
            response.status_code == 404 and method in ("GET", "HEAD")
        ):
            response.close()
            raise self._failure(response.status_code)
        return response

    def download(self, url: str, limit: int, what: str) -> bytes:
        with self.do_request(
            f"{self.prefix}://{url}", headers={"Accept": f"{MANIFEST_TYPE}, */*"}, stream=True
        ) as response:
            if response.status_code == 404:
                raise NotInRegistryError(
                    f"The registry does not have {what}.", "Check the name, and the tag or digest."
                )
            data = bytearray()
            for chunk in response.iter_content(1 << 16):
                data += chunk
                if len(data) > limit:
                    raise corrupt(what)
        return bytes(data)

    def _is_own(self, url: str) -> bool:
        return url.startswith(f"{self._address.origin}/")

    def _answer(self, challenge: str) -> None:
        fields = parse_auth_header(challenge)
        if challenge.lower().startswith("basic") and self._account:
            value = f"Basic {get_basic_auth(self._account.username, self._account.password)}"
        elif (
            challenge.lower().startswith("bearer")
            and fields.realm
            and (token := self.auth.request_token(fields))
        ):
            value = f"Bearer {token}"
        else:
            raise self._failure(401)
        self._authorization = {"Authorization": value}

    def _failure(self, status: int) -> PackError:
        log_in = f"Run `rubric login {self._address}`, or set RUBRIC_API_KEY to USER:PASSWORD."
        if status not in (401, 403):
            return PackError(
                f"{self._address} answered {status}.",
                "Check that it is an OCI registry, or try again later.",
            )
        if self._account is None:
            return PackError(f"{self._address} needs a login.", log_in)
        return PackError(
            f"{self._address} refused the password {self._account.source},"
            " or its account lacks access.",
            log_in,
        )


@contextmanager
def connect(address: PackAddress, account: Account | None) -> Iterator[RegistryClient]:
    client = RegistryClient(address, account)
    try:
        with client.session:
            yield client
    except requests.exceptions.SSLError as error:
        raise PackError(
            f"The TLS connection to {address} failed.",
            "For a private certificate authority, set REQUESTS_CA_BUNDLE to its file."
            f" For a registry without TLS, write http://{address.host}.",
        ) from error
    except (requests.ConnectionError, requests.Timeout) as error:
        raise PackError(
            f"No answer from the registry at {address.origin}.",
            "Check the address, and that it is running.",
        ) from error
    except (OSError, ValueError) as error:
        raise PackError(
            f"The exchange with {address} failed ({type(error).__name__}).",
            "Check its address, and that it is an OCI registry.",
        ) from error


def corrupt(what: str) -> PackError:
    return PackError(
        f"What the registry sent for {what} does not match its digest.",
        "It is corrupted or was altered, and was not kept. Ask its publisher to push it again.",
    )
