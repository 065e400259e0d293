"""The OCI distribution protocol: pull, push and discovery. Nothing is deleted through it."""

from collections.abc import Iterable
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from ...packs.format.files import MAX_ARCHIVE_BYTES
from ..access import Key, RefusedError, Scope, needs_key
from ..callers import AnyCaller, read_body
from ..service import Served, Service
from ..workspace.blobs import Upload, too_large
from ..workspace.packs import may_push

PREFIX = "/v2"
_MAX_MANIFEST_BYTES = 1 << 20
_UPLOADS = "/{name:path}/blobs/uploads/"
_CODES = {401: "UNAUTHORIZED", 403: "DENIED", 413: "SIZE_INVALID", 422: "NAME_INVALID"}
_CODES |= {405: "UNSUPPORTED", 416: "BLOB_UPLOAD_INVALID", 429: "TOOMANYREQUESTS"}

router = APIRouter(prefix=PREFIX, include_in_schema=False)
Count = Annotated[int | None, Query(ge=0, le=10**9)]


def refusal(path: str, status: int, message: str) -> JSONResponse:
    if status == 404:
        places = {"/uploads/": "BLOB_UPLOAD", "/blobs/": "BLOB", "/manifests/": "MANIFEST"}
        code = next((it for part, it in places.items() if part in path), "NAME") + "_UNKNOWN"
    elif status == 400 and ("/manifests/" in path or "/blobs/" in path):
        code = "MANIFEST_INVALID" if "/manifests/" in path else "DIGEST_INVALID"
    else:
        code = _CODES.get(status, "UNKNOWN")
    challenge = {"WWW-Authenticate": 'Basic realm="Rubric registry"'} if status == 401 else {}
    return JSONResponse({"errors": [{"code": code, "message": message}]}, status, challenge)


def _pusher(request: Request, name: str, by: AnyCaller) -> Key:
    if "origin" in request.headers:  # a browser, which would send a remembered key for any site
        raise RefusedError(403, "A web page cannot push.")
    return may_push(by, name)


Pusher = Annotated[Key, Depends(_pusher)]


@router.api_route("/", methods=["GET", "HEAD"])
def ping(by: AnyCaller) -> Response:
    """Clients send their key only to a registry that asks for one here."""
    if by is None:
        raise needs_key()
    return JSONResponse({}, headers={"Docker-Distribution-API-Version": "registry/2.0"})


@router.get("/_catalog")
def catalogue(
    request: Request, service: Served, by: AnyCaller, n: Count = None, last: str = ""
) -> Response:
    own = service.packs.at_hand(by) if by and "registry:pull" in by.scopes else []
    names, more = _page(request, (it.name for it in (*own, *service.packs.catalogue())), n, last)
    return JSONResponse({"repositories": names}, headers=more)


@router.get("/{name:path}/tags/list")
def tags(
    request: Request, service: Served, by: AnyCaller, name: str, n: Count = None, last: str = ""
) -> Response:
    versions = service.packs.detail(by, name).versions
    found, more = _page(request, (tag for it in versions for tag in it.tags), n, last)
    return JSONResponse({"name": name, "tags": found}, headers=more)


def _page(
    request: Request, names: Iterable[str], count: int | None, last: str
) -> tuple[list[str], dict[str, str]]:
    later = sorted({name for name in names if name > last})
    if not count or len(later) <= count:
        return later[:count], {}
    query = urlencode({"n": count, "last": later[count - 1]})
    return later[:count], {"Link": f'<{request.url.path}?{query}>; rel="next"'}


def _scope(request: Request, by: Key | None, name: str) -> Scope:
    """A client that pushes first asks what is there already."""
    pushes = by is not None and "registry:push" in by.scopes and name.startswith(f"{by.org}/")
    return "registry:push" if pushes and request.method == "HEAD" else "registry:pull"


@router.api_route("/{name:path}/manifests/{reference}", methods=["GET", "HEAD"])
def manifest(
    request: Request, service: Served, by: AnyCaller, name: str, reference: str
) -> Response:
    stored = service.versions.manifest(by, name, reference, _scope(request, by, name))
    return Response(stored.content, 200, _naming(stored.digest), stored.media_type)


@router.put("/{name:path}/manifests/{reference}")
async def push(
    request: Request, service: Served, by: Pusher, name: str, reference: str
) -> Response:
    content = await read_body(request, _MAX_MANIFEST_BYTES)
    digest = await run_in_threadpool(service.versions.push, by, name, reference, content)
    return Response(None, 201, _naming(digest, f"{PREFIX}/{name}/manifests/{digest}"))


@router.post(_UPLOADS)
async def start_upload(
    request: Request, service: Served, by: Pusher, name: str, digest: str = ""
) -> Response:
    """A request to mount another pack's blob gets an upload instead, as the protocol allows."""
    upload = await run_in_threadpool(service.blobs.start, by, name)
    return await _finish(request, service, upload, digest) if digest else _progress(upload, 202)


@router.api_route(_UPLOADS + "{upload_id}", methods=["GET", "PATCH", "PUT", "DELETE"])
async def go_on(
    request: Request, service: Served, by: Pusher, name: str, upload_id: str, digest: str = ""
) -> Response:
    upload = service.blobs.upload(by, name, upload_id)
    if request.method == "PUT":
        return await _finish(request, service, upload, digest)
    if request.method == "PATCH":
        await _receive(request, service, upload)
        return _progress(upload, 202)
    if request.method == "DELETE":
        service.blobs.drop(upload)
        return Response(None, 204)
    return _progress(upload, 204)


@router.api_route("/{name:path}/blobs/{digest}", methods=["GET", "HEAD"])
def blob(request: Request, service: Served, by: AnyCaller, name: str, digest: str) -> Response:
    content = service.versions.blob(by, name, digest, _scope(request, by, name))
    return Response(content, 200, _naming(digest), "application/octet-stream")


async def _finish(request: Request, service: Service, upload: Upload, digest: str) -> Response:
    await _receive(request, service, upload)
    await run_in_threadpool(service.blobs.keep, upload, digest)
    return Response(None, 201, _naming(digest, f"{PREFIX}/{upload.pack}/blobs/{digest}"))


async def _receive(request: Request, service: Service, upload: Upload) -> None:
    start = request.headers.get("content-range", str(upload.size)).removeprefix("bytes ")
    if upload.is_busy or start.partition("-")[0] != str(upload.size):
        raise RefusedError(416, f"The next chunk starts at byte {upload.size}.")
    upload.is_busy = True
    try:
        if upload.size + int(request.headers.get("content-length", 0)) > MAX_ARCHIVE_BYTES:
            raise too_large()
        async for chunk in request.stream():
            upload.append(chunk)
    except BaseException as error:
        service.blobs.drop(upload)
        if isinstance(error, ClientDisconnect):
            raise RefusedError(400, "The upload ended early.") from None
        if isinstance(error, OSError):
            raise RefusedError(507, "The registry has no room for it.") from error
        raise
    upload.is_busy = False


def _progress(upload: Upload, status: int) -> Response:
    place = f"{PREFIX}/{upload.pack}/blobs/uploads/{upload.id}"
    held = f"0-{max(upload.size - 1, 0)}"
    headers = {"Location": place, "Range": held, "Docker-Upload-UUID": upload.id}
    return Response(None, status, headers)


def _naming(digest: str, location: str = "") -> dict[str, str]:
    return {"Docker-Content-Digest": digest} | ({"Location": location} if location else {})
