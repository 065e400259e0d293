"""A pack in memory. Its files are never written out, so no path in it can touch the disk."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Final, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ...core.errors import RubricError

FORMAT_VERSION: Final = 1
MAX_ENTRIES = 256
MAX_FILE_BYTES = 8 << 20
MAX_TOTAL_BYTES = 32 << 20
MANIFEST = "manifest.json"
RUBRICS, TESTS, FILES, SIGNATURES = "rubrics/", "tests/", "files/", "signatures/"

TAG = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
_WORD = r"[a-z0-9]+([._-][a-z0-9]+)*"
Sha256 = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
Model = TypeVar("Model", bound=BaseModel)


class PackError(RubricError):
    """A pack, its lock or its registry cannot be used."""


class PackRecord(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class About(PackRecord):
    format_version: Literal[1] = FORMAT_VERSION
    name: str = Field(max_length=128)
    version: str
    description: str = Field(default="", max_length=2000)

    @field_validator("name")
    @classmethod
    def _fits_a_registry(cls, name: str) -> str:
        if not re.fullmatch(rf"{_WORD}(/{_WORD})*", name):
            raise ValueError("should be lower-case words, such as acme/support-replies")
        return name

    @field_validator("version")
    @classmethod
    def _fits_a_tag(cls, version: str) -> str:
        if not re.fullmatch(TAG, version):
            raise ValueError("should be letters, digits, dots and dashes, such as 1.0.0")
        return version


class Manifest(About):
    files: dict[str, Sha256]


@dataclass(frozen=True)
class Pack:
    source: str  # its path or reference, for messages
    manifest: Manifest
    signed_bytes: bytes  # the manifest as stored, which the signatures cover
    files: Mapping[str, bytes]
    signatures: Mapping[str, bytes]  # by the signer's key id

    @property
    def label(self) -> str:
        return f"{self.manifest.name} {self.manifest.version}"

    def paths(self, folder: str) -> list[str]:
        return sorted(path for path in self.files if path.startswith(folder))

    def text(self, path: str) -> str:
        try:
            return self.files[path].decode("utf-8-sig")
        except UnicodeDecodeError:
            raise PackError(
                f"{self.source}/{path} is not UTF-8 text.", "Save it as UTF-8."
            ) from None


def assemble(source: str, about: About, files: Mapping[str, bytes]) -> Pack:
    hashes = {path: sha256(data) for path, data in files.items()}
    manifest = Manifest(files=hashes, **about.model_dump())
    return Pack(source, manifest, dump(manifest), files, {})


def sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def dump(record: BaseModel) -> bytes:
    return f"{json.dumps(record.model_dump(), indent=2, sort_keys=True)}\n".encode()


def parse_versioned(model: type[Model], data: bytes, source: str, hint: str) -> Model:
    """Reads a JSON file that Rubric wrote."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise PackError(f"{source} is not JSON: {error}.", hint) from None
    refuse_newer(value, source)
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        spot = ".".join(map(str, problem["loc"])) or "its top"
        raise PackError(f"{source} is damaged at {spot}: {problem['msg']}.", hint) from None


def refuse_newer(value: object, source: str) -> None:
    """Comes before other checks, since a newer file may differ in any way."""
    version = value.get("format_version") if isinstance(value, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise PackError.too_new(source, version, FORMAT_VERSION)


def check_entries(entries: list[tuple[str, int]], source: str) -> None:
    """Holds names and sizes to the limits, before any content is read."""
    split = "Split it into smaller packs."
    if len(entries) > MAX_ENTRIES:
        raise PackError(f"{source} has more than the limit of {MAX_ENTRIES} entries.", split)
    seen = set()
    for name, size in entries:
        if not name.isprintable() or re.search(r"[\\:]|(^|/)\.{0,2}(/|$)", name):
            raise PackError(
                f"{source} has a path that could lead outside the pack: {name!r}.",
                "A path must be relative, with no `..`, colon or backslash.",
            )
        if name.casefold() in seen:
            raise PackError(f"{source} has two entries named {name}.", "Rename or remove one.")
        seen.add(name.casefold())
        if size > MAX_FILE_BYTES:
            raise PackError(f"{name} in {source} is past the limit of 8 MB for a file.", split)
    if sum(size for _, size in entries) > MAX_TOTAL_BYTES:
        raise too_large(source)


def too_large(source: str) -> PackError:
    return PackError(
        f"{source} is past the limit of 32 MB for a pack.", "Split it into smaller packs."
    )
