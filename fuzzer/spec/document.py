"""A whole document: its bytes in, an Api out."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.errors import DocumentError
from ...core.operation import Api
from .files import Files, Remote, read_bytes
from .limits import LimitError
from .nodes import DocNode, File, brief, place
from .operations import read_api
from .references import RefResolver

_CONVERT = "Convert it to Swagger 2.0 or OpenAPI 3."
_ENDINGS = (b"\n", b"\r", b"}")
_OTHER_FORMATS = {
    "swaggerVersion": ("a Swagger 1 document", _CONVERT),
    "asyncapi": ("an AsyncAPI document", "Rubric tests HTTP APIs that OpenAPI describes."),
    "item": ("a Postman collection", _CONVERT),
}


@dataclass(frozen=True)
class Document:
    api: Api
    dialect: str  # the one it was read as: "2.0", "3.0", "3.1" or "3.2"
    files: Files  # as they were written
    refs: RefResolver

    @property
    def root(self) -> File:
        return self.refs.root.file

    @property
    def names_server(self) -> bool:
        return bool(self.root.data.get("servers") or self.root.data.get("basePath"))


class NotOpenApi(DocumentError):
    """Readable, but something else."""


def load_file(path: str | os.PathLike[str]) -> Api:
    return read_file(Path(path)).api


def read_file(path: Path, remote: Remote | None = None, origin: str = "") -> Document:
    return read_document(read_bytes(path), os.path.abspath(path), str(path), remote, origin)


def read_document(
    data: bytes, address: str, name: str, remote: Remote | None = None, origin: str = ""
) -> Document:
    """`address` is where references count from; `origin` chooses among the document's servers."""
    files = Files(address, remote)
    try:
        refs = RefResolver(files, files.add(address, data, name))
        dialect = _dialect(refs.root, name)
        api = read_api(refs, dialect, origin)
    except MemoryError:
        raise LimitError(
            f"{name} takes more memory than there is.", "Leave out the paths that you do not test."
        ) from None
    _refuse_if_cut_off(data, name, refs)
    located = (f"{place(*where)}: {message}" for where, message in files.mistakes.items())
    return Document(replace(api, warnings=(*files.notes, *located)), dialect, files, refs)


def _refuse_if_cut_off(data: bytes, name: str, refs: RefResolver) -> None:
    """YAML that ends early is still YAML. It shows by ending within a line, before its schemas."""
    for section in ("components", "definitions"):
        lost = sum(text.startswith(f"#/{section}/") for text in refs.dangling.values())
        if lost > 2 and section not in refs.root and not data.rstrip(b" \0").endswith(_ENDINGS):
            line = data.count(b"\n") + 1
            raise DocumentError(
                f"{name}, line {line}: the file is cut off, before its `{section}`.",
                "Export or download the whole document again.",
            )


def _dialect(root: DocNode, name: str) -> str:
    declared = root["openapi" if "openapi" in root else "swagger"]
    version = re.match(r"v?([0-9]{1,9})(?:\.([0-9]{1,9}))?", declared.text().strip())
    has_paths = isinstance(root["paths"].value, dict)
    if version is None and not (has_paths and ("info" in root or declared.value is not None)):
        for key, (kind, hint) in _OTHER_FORMATS.items():
            if key in root:
                raise NotOpenApi(f"{name} is {kind}, not an OpenAPI document.", hint)
        raise NotOpenApi(
            f"{name} is not an OpenAPI document: it has no `openapi` or `swagger` version.",
            "Give the API's root document, such as openapi.json.",
        )
    if not has_paths and "webhooks" not in root and "components" not in root:
        raise DocumentError(
            f"{name} has no `paths`, so it describes no operation.",
            "Check that the file is not cut off, and that `paths` is a mapping at its top level.",
        )
    if version is None:
        guess = (
            "2.0" if any(key in root for key in ("swagger", "definitions", "basePath")) else "3.0"
        )
        root["openapi"].warn(f"no version is given; read as {guess}")
        return guess
    major, minor = int(version[1]), int(version[2] or 0)
    if major not in (2, 3):
        raise DocumentError(f"{name} is version {brief(declared.text())} of OpenAPI.", _CONVERT)
    if major == 3 and minor > 2:
        declared.warn("is newer than Rubric knows; read as 3.2")
    return "2.0" if major == 2 else f"3.{min(minor, 2)}"
