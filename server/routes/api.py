"""The workspace's JSON API. A key is of one organisation, so most paths name none."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from ..access import Key, require
from ..callers import ApiCaller
from ..changes import Change, changes_in
from ..keys import Wanted
from ..service import Served, Service
from ..workspace.models import (
    Invitation,
    ListedPack,
    MadeKey,
    Member,
    NewKey,
    NewMember,
    NewPack,
    PackChange,
    PackDetail,
    Problem,
    Publication,
    RoleChange,
    Settings,
    SettingsChange,
    ShownKey,
    Version,
    Vetting,
)

PREFIX = "/v1"
_PACK = "/packs/{org}/{pack}"
_REFUSALS = (400, 401, 403, 404, 409, 411, 413, 422, 429, 503)

router = APIRouter(prefix=PREFIX, responses={status: {"model": Problem} for status in _REFUSALS})


def _pack_name(org: str, pack: str) -> str:
    return f"{org}/{pack}"


PackName = Annotated[str, Depends(_pack_name)]


@router.get("/catalogue", openapi_extra={"security": [{}]})
def search(service: Served, by: ApiCaller, q: str = "") -> list[ListedPack]:
    """The public packs that have a published version, and hold each word."""
    return service.packs.catalogue(q)


@router.get("/me")
def own_key(by: ApiCaller) -> ShownKey:
    return ShownKey(**asdict(require(by)))


@router.get("/settings")
def settings(service: Served, by: ApiCaller) -> Settings:
    return service.orgs.settings(require(by, "org:manage").org)


@router.patch("/settings")
def change_settings(service: Served, by: ApiCaller, change: SettingsChange) -> Settings:
    """For admins."""
    return service.orgs.change_settings(by, change)


@router.get("/members")
def members(service: Served, by: ApiCaller) -> list[Member]:
    return service.orgs.members(by)


@router.post("/members", status_code=201)
def add_member(service: Served, by: ApiCaller, new: NewMember) -> Member:
    """For admins."""
    return service.orgs.add_member(by, new)


@router.get("/members/{name}")
def member(service: Served, by: ApiCaller, name: str) -> Member:
    return service.orgs.member(by, name)


@router.patch("/members/{name}")
def set_role(service: Served, by: ApiCaller, name: str, change: RoleChange) -> Member:
    """For admins."""
    return service.orgs.set_role(by, name, change.role)


@router.delete("/members/{name}", status_code=204)
def remove_member(service: Served, by: ApiCaller, name: str) -> None:
    """For admins. It revokes the member's keys."""
    service.orgs.remove_member(by, name)


@router.get("/keys")
def keys(service: Served, by: ApiCaller) -> list[ShownKey]:
    """Those that are not revoked."""
    return [ShownKey(**asdict(it)) for it in service.keys.seen_by(by) if not it.revoked_at]


@router.post("/keys", status_code=201)
def add_key(service: Served, by: ApiCaller, new: NewKey) -> MadeKey:
    """For admins."""
    return make_key(service, by, new)


def make_key(service: Service, by: Key | None, new: NewKey) -> MadeKey:
    by = require(by, "org:manage", "admin")
    wanted = Wanted(
        new.name, new.packs, False, by.org, new.member or by.member, new.scopes, new.rate
    )
    key, secret = service.keys.create(wanted, by)
    return MadeKey(**asdict(key), secret=secret)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(service: Served, by: ApiCaller, key_id: str) -> None:
    service.keys.revoke_as(by, key_id)


@router.get("/changes")
def changes(
    service: Served,
    by: ApiCaller,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: Annotated[int | None, Query(ge=0, lt=2**53, description="A change's id")] = None,
) -> list[Change]:
    """For admins. The newest first."""
    return changes_in(service.store, require(by, "org:manage", "admin").org, limit, before)


@router.get("/packs")
def packs(service: Served, by: ApiCaller) -> list[ListedPack]:
    """The organisation's own, and those that it is invited to."""
    return service.packs.at_hand(require(by, "registry:pull"))


@router.post("/packs", status_code=201)
def create_pack(service: Served, by: ApiCaller, new: NewPack) -> PackDetail:
    return service.packs.create(by, new)


@router.get(_PACK, openapi_extra={"security": [{}]})
def pack(service: Served, by: ApiCaller, name: PackName) -> PackDetail:
    return service.packs.detail(by, name)


@router.patch(_PACK)
def change_pack(service: Served, by: ApiCaller, name: PackName, change: PackChange) -> PackDetail:
    """For admins."""
    return service.packs.change(by, name, change)


@router.delete(_PACK, status_code=204)
def delete_pack(service: Served, by: ApiCaller, name: PackName) -> None:
    """For admins, if no version is published."""
    service.packs.delete(by, name)
    service.blobs.sweep()


@router.post(_PACK + "/guests", status_code=201)
def invite(service: Served, by: ApiCaller, name: PackName, invitation: Invitation) -> PackDetail:
    """For admins."""
    return service.packs.invite(by, name, invitation.guest)


@router.delete(_PACK + "/guests/{guest}", status_code=204)
def uninvite(service: Served, by: ApiCaller, name: PackName, guest: str) -> None:
    """For admins."""
    service.packs.uninvite(by, name, guest)


@router.post(_PACK + "/vet")
def vet(service: Served, by: ApiCaller, name: PackName, reference: str = "") -> Vetting:
    """The version with that tag or digest, or else the one that was pushed last."""
    return service.versions.vet(by, name, reference, service.judge)


@router.put(_PACK + "/published/{digest}")
def publish(
    service: Served, by: ApiCaller, name: PackName, digest: str, publication: Publication
) -> Version:
    """For admins, of a vetted version."""
    return service.versions.publish(by, name, digest, publication.reason)


@router.delete(_PACK + "/published/{digest}", status_code=204)
def withdraw(service: Served, by: ApiCaller, name: PackName, digest: str) -> None:
    """For admins."""
    service.versions.publish(by, name, digest, None)
