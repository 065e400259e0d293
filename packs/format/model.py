"""A pack in memory. Its files are never written out, so no path in it can touch the disk."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Final, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ...core.errors import RubricError
from ...storage.text import as_text

FORMAT_VERSION: Final = 1
RUBRICS, TESTS, FILES = "rubrics/", "tests/", "files/"

PACK_TYPE = "application/vnd.rubric.pack.v1+zip"  # of its layer in a registry
TAG = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
WORD = r"[a-z0-9]+(?:[._-][a-z0-9]+)*"
DIGEST = r"sha256:[0-9a-f]{64}"
Sha256 = Annotated[str, Field(pattern=f"^{DIGEST}$")]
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
        if not re.fullmatch(rf"{WORD}(/{WORD})*", name):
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
        return as_text(self.files[path], f"{self.source}/{path}", PackError)


def sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def dump(record: BaseModel) -> bytes:
    return f"{json.dumps(record.model_dump(), indent=2, sort_keys=True)}\n".encode()


def parse_versioned(model: type[Model], data: str | bytes, source: str, hint: str) -> Model:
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
