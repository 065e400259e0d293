"""Moves a pack's bytes to and from an OCI registry.

oras supplies the URLs, the uploads and the token exchange. It checks no digest, sets no timeout and
retries a wrong password for two minutes, so requests, downloads and digests are done here.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from oras.auth.utils import get_basic_auth, parse_auth_header
from oras.provider import Registry
from pydantic import BaseModel, ValidationError
from requests.adapters import HTTPAdapter

from ..core.loopback import is_loopback
from ..core.secret_shapes import MASK
from ..core.text import some
from .credentials import Account
from .format.files import MAX_ARCHIVE_BYTES, too_large
from .format.model import PACK_TYPE, Manifest, PackError, Sha256, sha256
from .reference import PackAddress, Reference

TIMEOUT = (5.0, 15.0)  # seconds to connect, and between bytes
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
_CONFIG_TYPE = "application/vnd.rubric.pack.config.v1+json"
_MAX_MANIFEST_BYTES = 4 << 20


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
        kwargs["timeout"] = kwargs.get("timeout") or TIMEOUT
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
            with response:
                said = _reason(response, self._account)
            raise self._failure(response.status_code, said)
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

    def _failure(self, status: int, said: str = "") -> PackError:
        if said and status != 401:
            return PackError(f"{self._address} answered {status}: {said}")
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


def _reason(response: requests.Response, account: Account | None) -> str:
    """A registry's own words for an error."""
    with suppress(ValueError, LookupError, TypeError, StopIteration, OSError):
        said = str(json.loads(next(response.iter_content(4096)))["errors"][0]["message"])
        return said.replace(account.password, MASK) if account else said
    return ""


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
            "Check the address, and that it is running."
            + (f" If it has TLS, write https://{address.host}." * (address.scheme == "http")),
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


class _Layer(BaseModel):
    mediaType: str
    digest: Sha256
    size: int


class _OciManifest(BaseModel):
    layers: list[_Layer]


class _Tags(BaseModel):
    tags: list[str]


def check_account(address: PackAddress, account: Account) -> None:
    with connect(address, account) as client:
        client.download(f"{address.host}/v2/", _MAX_MANIFEST_BYTES, "the OCI API at /v2/")


def upload(reference: Reference, archive: bytes, about: Manifest, account: Account | None) -> str:
    """Returns the digest to pull it by, which is the same whenever the archive is."""
    with connect(reference.address, account) as client, tempfile.TemporaryDirectory() as folder:
        container = _container(client, reference)
        descriptors = []
        for media_type, data in ((_CONFIG_TYPE, b"{}"), (PACK_TYPE, archive)):
            descriptors.append({"mediaType": media_type, "digest": sha256(data), "size": len(data)})
            Path(folder, "blob").write_bytes(data)
            client.upload_blob(str(Path(folder, "blob")), container, descriptors[-1])
        config, layer = descriptors
        title = {"org.opencontainers.image.title": f"{about.name.rpartition('/')[2]}.rlpack"}
        manifest = json.dumps(
            {
                "schemaVersion": 2,
                "mediaType": MANIFEST_TYPE,
                "config": config,
                "layers": [layer | {"annotations": title}],
                "annotations": {"org.opencontainers.image.version": about.version},
            }
        ).encode()
        url = f"{client.prefix}://{container.manifest_url(reference.tag)}"
        client.do_request(url, "PUT", manifest, {"Content-Type": MANIFEST_TYPE})
    return sha256(manifest)


def download(reference: Reference, account: Account | None) -> tuple[str, bytes]:
    """The digest and the archive, each checked against the hash that named it."""
    with connect(reference.address, account) as client:
        container = _container(client, reference)
        url = container.manifest_url(reference.digest or reference.tag)
        try:
            manifest = client.download(url, _MAX_MANIFEST_BYTES, str(reference))
        except NotInRegistryError as error:
            raise PackError(error.message, _other_tags(client, reference) or error.hint) from None
        if reference.digest not in (None, sha256(manifest)):
            raise corrupt(str(reference))
        layer = _pack_layer(manifest, reference)
        if layer.size > MAX_ARCHIVE_BYTES:
            raise too_large(str(reference))
        what = f"the content of {reference}"
        archive = client.download(container.get_blob_url(layer.digest), layer.size, what)
    if sha256(archive) != layer.digest:
        raise corrupt(what)
    return sha256(manifest), archive


def _container(client: RegistryClient, reference: Reference) -> Any:
    container = client.get_container("unnamed")
    # Set apart, because oras takes a host with no dot or port for a part of the name.
    container.repository = reference.name
    return container


def _other_tags(client: RegistryClient, reference: Reference) -> str:
    """Push tags a pack with its version, so the `latest` that pull assumes is often not there."""
    url = f"{reference.address.host}/v2/{reference.name}/tags/list"
    try:
        tags = _Tags.model_validate_json(client.download(url, _MAX_MANIFEST_BYTES, "tags")).tags
    except (PackError, OSError, ValueError):
        return ""
    return f"It has these tags: {some(sorted(tags, reverse=True), 8)}." if tags else ""


def _pack_layer(manifest: bytes, reference: Reference) -> _Layer:
    try:
        (layer,) = (
            x for x in _OciManifest.model_validate_json(manifest).layers if x.mediaType == PACK_TYPE
        )
    except (ValidationError, ValueError):
        raise PackError(
            f"{reference} is not a Rubric pack.", "Name one that `rubric pack push` put there."
        ) from None
    return layer
