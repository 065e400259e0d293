"""A workspace with two organisations, and a client that speaks the OCI protocol by hand."""

import json
from pathlib import Path

from rubric.packs.format.model import PACK_TYPE, sha256
from rubric.server.access import SCOPES
from rubric.server.keys import Keys, Wanted
from rubric.server.store import open_store
from rubric.server.workspace.models import NewMember
from rubric.server.workspace.orgs import Orgs
from support.packs import built, source

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


def organisation(name):
    """The key of each role's member, who is named for it. Each has every scope."""
    orgs = Orgs(open_store())
    keys = {"owner": orgs.create(name, "owner")}
    for role in ("admin", "member"):
        orgs.add_member(Keys(open_store()).find(keys["owner"]), NewMember(name=role, role=role))
        keys[role] = key_of(name, role, role, SCOPES)
    return keys


def key_of(org, member, name, scopes, **more):
    return Keys(open_store()).create(Wanted(name, org=org, member=member, scopes=scopes, **more))[1]


def as_(key):
    return {"X-API-Key": key} if key else {}


def archive(name="acme/replies", version="0.1.0", files=None, signer=None):
    folder = Path(name.rpartition("/")[2])
    folder = folder if folder.exists() else source(name=name)
    for path, text in ({"pack.yaml": f"name: {name}\nversion: {version}"} | (files or {})).items():
        (folder / path).write_text(text)
    return built(folder, signer).read_bytes()


def manifest_of(data):
    def part(kind, content):
        return {"mediaType": kind, "digest": sha256(content), "size": len(content)}

    parts = {"config": part("application/json", b"{}"), "layers": [part(PACK_TYPE, data)]}
    return json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, **parts}).encode()


def push(client, key, name, tag, data):
    for blob in (b"{}", data):
        path = f"/v2/{name}/blobs/uploads/?digest={sha256(blob)}"
        client.post(path, content=blob, headers=as_(key)).raise_for_status()
    return client.put(f"/v2/{name}/manifests/{tag}", content=manifest_of(data), headers=as_(key))


def release(client, key, name, tag, data):
    """Pushes, vets and publishes. Returns the digest."""
    digest = push(client, key, name, tag, data).headers["docker-content-digest"]
    assert client.post(f"/v1/packs/{name}/vet", headers=as_(key)).json()["passed"]
    path = f"/v1/packs/{name}/published/{digest}"
    client.put(path, json={"reason": "First"}, headers=as_(key)).raise_for_status()
    return digest
