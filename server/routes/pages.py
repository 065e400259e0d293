"""The catalogue, which is open, and an organisation's pages, which always need a member's key.

A browser sends a remembered key whichever site asks it to. So each form carries a token that only
a page for that key holds.
"""

import hmac
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import BaseModel, ValidationError

from ..access import ROLES, SCOPES, Key, RefusedError, needs_key, require
from ..callers import AnyCaller, read_body
from ..dashboard import Before, audit_context, page
from ..keys import may_revoke, scope_text
from ..service import Served, Service
from ..verify.calls import RECENT_CALLS
from ..workspace.models import (
    Invitation,
    NewKey,
    NewMember,
    PackChange,
    Publication,
    RoleChange,
    SettingsChange,
)
from .api import make_key

PREFIX, CATALOGUE = "/org/", "/catalogue"
_MAX_FORM_BYTES = 1 << 16
Model = TypeVar("Model", bound=BaseModel)

router = APIRouter(include_in_schema=False)


def _member(by: AnyCaller) -> Key:
    if by is None or by.org is None:  # so that a browser which holds a dashboard key asks again
        raise needs_key()
    return by


Viewer = Annotated[Key, Depends(_member)]


def _token(service: Service, by: Key) -> str:
    return hmac.new(service.form_secret, by.id.encode(), "sha256").hexdigest()


async def _form(request: Request, service: Served, by: Viewer) -> dict[str, list[str]]:
    fields = parse_qs((await read_body(request, _MAX_FORM_BYTES)).decode(errors="replace"))
    if not hmac.compare_digest(fields.pop("token", [""])[0].encode(), _token(service, by).encode()):
        raise RefusedError(403, "This form is out of date.", "Go back, and load the page again.")
    return fields


Form = Annotated[dict[str, list[str]], Depends(_form)]


def _filled(model: type[Model], form: dict[str, list[str]], **given: Any) -> Model:
    fields = {name: form[name][0].strip() for name in model.model_fields if name in form}
    try:
        return model.model_validate(fields | given, strict=False)
    except ValidationError as error:
        problem = error.errors()[0]
        raise RefusedError(422, f"{problem['loc'][0]}: {problem['msg']}.", "Go back.") from None


def _page(request: Request, service: Service, by: Key, template: str, **context: Any) -> Response:
    return page(request, template, by=by, token=_token(service, by), **context)


def _back_to(path: str) -> Response:
    return RedirectResponse(PREFIX + path, 303)


@router.get(CATALOGUE)
def catalogue(request: Request, service: Served, q: str = "") -> Response:
    service.rates.spend(None, request.client.host if request.client else "")
    return page(request, "catalogue.html", packs=service.packs.catalogue(q), words=q)


@router.get(CATALOGUE + "/{org}/{pack}")
def public_pack(request: Request, service: Served, org: str, pack: str) -> Response:
    service.rates.spend(None, request.client.host if request.client else "")
    if all(it.name != f"{org}/{pack}" for it in service.packs.catalogue()):
        raise RefusedError(404, "The catalogue has no such pack.")
    detail = service.packs.detail(None, f"{org}/{pack}")
    return page(request, "catalogue_pack.html", pack=detail, host=_host(request))


def _host(request: Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc}"


@router.get(PREFIX)
def packs(request: Request, service: Served, by: Viewer) -> Response:
    listed = {it.name: it for it in service.packs.at_hand(require(by, "registry:pull"))}
    names = sorted({*listed, *service.audit.decided_packs(by.org)})
    figures = {name: service.audit.figures(by.org, name) for name in names}
    context = {"listed": listed, "figures": figures, "recent": RECENT_CALLS}
    return _page(request, service, by, "org_packs.html", **context)


@router.get(PREFIX + "packs/{org}/{pack}")
def one_pack(request: Request, service: Served, by: Viewer, org: str, pack: str) -> Response:
    detail = service.packs.detail(require(by, "registry:pull"), f"{org}/{pack}")
    figures = service.audit.figures(by.org, detail.name)
    context = {"pack": detail, "figures": figures, "is_own": org == by.org, "host": _host(request)}
    return _page(request, service, by, "org_pack.html", **context)


@router.post(PREFIX + "packs/{org}/{pack}/{action}")
def act_on_pack(
    service: Served, by: Viewer, form: Form, org: str, pack: str, action: str
) -> Response:
    name, digest = f"{org}/{pack}", form.get("digest", [""])[0]
    if action == "change":
        description = form.get("description", [""])[0]
        service.packs.change(by, name, _filled(PackChange, form, description=description))
    elif action == "invite":
        service.packs.invite(by, name, _filled(Invitation, form).guest)
    elif action == "uninvite":
        service.packs.uninvite(by, name, _filled(Invitation, form).guest)
    elif action == "vet":
        service.versions.vet(by, name, digest, service.judge)
    elif action == "publish":
        service.versions.publish(by, name, digest, _filled(Publication, form).reason)
    elif action == "withdraw":
        service.versions.publish(by, name, digest, None)
    else:
        raise RefusedError(404, "There is no such action.")
    return _back_to(f"packs/{name}")


@router.get(PREFIX + "members")
def members(request: Request, service: Served, by: Viewer) -> Response:
    context = {"members": service.orgs.members(by), "roles": list(filter(by.outranks, ROLES))}
    return _page(request, service, by, "org_members.html", **context)


@router.post(PREFIX + "members")
def add_member(service: Served, by: Viewer, form: Form) -> Response:
    service.orgs.add_member(by, _filled(NewMember, form))
    return _back_to("members")


@router.post(PREFIX + "members/{name}/role")
def set_role(service: Served, by: Viewer, form: Form, name: str) -> Response:
    service.orgs.set_role(by, name, _filled(RoleChange, form).role)
    return _back_to("members")


@router.post(PREFIX + "members/{name}/remove")
def remove_member(service: Served, by: Viewer, form: Form, name: str) -> Response:
    service.orgs.remove_member(by, name)
    return _back_to("members")


@router.get(PREFIX + "keys")
def keys(request: Request, service: Served, by: Viewer) -> Response:
    return _keys_page(request, service, by, None)


@router.post(PREFIX + "keys")
def add_key(request: Request, service: Served, by: Viewer, form: Form) -> Response:
    if "scopes" not in form:
        raise RefusedError(422, "A key needs a scope.", "Go back, and tick one.")
    packs = " ".join(form.get("packs", [])).replace(",", " ").split()
    new = _filled(NewKey, form, scopes=form.get("scopes", []), packs=packs)
    return _keys_page(request, service, by, make_key(service, by, new).secret)


def _keys_page(request: Request, service: Service, by: Key, secret: str | None) -> Response:
    holders = [
        it for it in service.orgs.members(by) if it.name == by.member or by.outranks(it.role)
    ]
    context = {
        "keys": [(it, scope_text(it), may_revoke(by, it)) for it in service.keys.seen_by(by)],
        "holders": holders,
        "scopes": [it for it in SCOPES if it in by.scopes],
        "secret": secret,
    }
    return _page(request, service, by, "org_keys.html", **context)


@router.post(PREFIX + "keys/{key_id}/revoke")
def revoke_key(service: Served, by: Viewer, form: Form, key_id: str) -> Response:
    service.keys.revoke_as(by, key_id)
    return _back_to("keys")


@router.get(PREFIX + "settings")
def settings(request: Request, service: Served, by: Viewer) -> Response:
    now = service.orgs.settings(require(by, "org:manage").org)
    return _page(request, service, by, "org_settings.html", settings=now)


@router.post(PREFIX + "settings")
def change_settings(service: Served, by: Viewer, form: Form) -> Response:
    signers = [it for it in form.get("signers", []) if it.strip()]
    change = _filled(SettingsChange, {}, store_outputs="store_outputs" in form, signers=signers)
    service.orgs.change_settings(by, change)
    return _back_to("settings")


@router.get(PREFIX + "audit")
def audit(
    request: Request,
    service: Served,
    by: Viewer,
    pack: str = "",
    before: Before = None,
    changes_before: Before = None,
) -> Response:
    org = require(by, "org:manage", "admin").org
    context = audit_context(service, org, pack, before, changes_before)
    return _page(request, service, by, "org_audit.html", **context, address=PREFIX + "audit")
