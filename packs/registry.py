"""Moves a pack's bytes to and from an OCI registry. oras checks no digest, so that is done here."""

import tempfile
from json import dumps
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ..core.text import some
from .credentials import Account
from .format.archive import MAX_ARCHIVE_BYTES
from .format.model import Manifest, PackError, Sha256, sha256, too_large
from .reference import PackAddress, Reference
from .registry_client import MANIFEST_TYPE, NotInRegistryError, RegistryClient, connect, corrupt

PACK_TYPE = "application/vnd.rubric.pack.v1+zip"
_CONFIG_TYPE = "application/vnd.rubric.pack.config.v1+json"
_MAX_MANIFEST_BYTES = 4 << 20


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
        manifest = dumps(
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
