"""What the workspace's API and its forms take, and what they give."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ...packs.format.model import WORD
from ..access import Role, Scope
from ..keys import LONGEST_NAME, PACK_PATTERN

Name = Annotated[str, Field(pattern=f"^{WORD}$", max_length=60)]
Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$", max_length=500)]
Visibility = Literal["private", "public"]


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewMember(Given):
    name: Name
    role: Role = "member"


class RoleChange(Given):
    role: Role


class Member(BaseModel):
    name: str
    role: Role
    added_at: str


class SettingsChange(Given):
    store_outputs: bool | None = None
    signers: list[Annotated[str, Field(max_length=500)]] | None = Field(
        None, max_length=50, description="Each is a key's id, or the text of its .pub file"
    )


class Settings(BaseModel):
    name: str
    store_outputs: bool
    signers: list[str] = Field(description="If there are any, vetting needs a signature of one")


class NewKey(Given):
    name: str = Field(pattern=r"^[!-~][ -~]*$", max_length=LONGEST_NAME)
    member: Name | None = Field(None, description="Whose it is. Left out, the caller's")
    scopes: list[Scope] = Field(min_length=1, max_length=10)
    packs: list[Annotated[str, Field(pattern=f"^{PACK_PATTERN}$", max_length=128)]] = Field(
        [], max_length=50, description="That its scopes apply to. Left out, all"
    )
    rate: int | None = Field(None, ge=1, le=10**9, description="Requests a minute")


class ShownKey(BaseModel):
    id: str
    name: str
    org: str | None
    member: str | None
    role: Role | None
    scopes: list[Scope]
    packs: list[str]
    rate: int | None
    created_at: str


class MadeKey(ShownKey):
    secret: str


class NewPack(Given):
    name: str = Field(pattern=f"^(?:{WORD}/)?{WORD}$", max_length=121)
    visibility: Visibility = "private"
    description: Line = ""


class PackChange(Given):
    visibility: Visibility | None = None
    description: Line | None = None


class Invitation(Given):
    guest: str = Field(
        pattern=f"^(?:{WORD}@)?{WORD}$", max_length=121, description="ORG, or MEMBER@ORG"
    )


class Publication(Given):
    reason: str = Field(pattern=r"^[^\x00-\x20][^\x00-\x1f]*$", max_length=500)


class VetCheck(BaseModel):
    name: str
    passed: bool
    detail: str


class Vetting(BaseModel):
    digest: str
    passed: bool
    checks: list[VetCheck]
    version: str = ""  # as the pack states it
    at: str


class Version(BaseModel):
    digest: str
    tags: list[str]
    pushed_at: str
    vetting: Vetting | None
    published_at: str | None
    reason: str | None

    @property
    def is_vetted(self) -> bool:
        return self.vetting is not None and self.vetting.passed


class ListedPack(BaseModel):
    name: str = Field(description="ORG/PACK")
    org: str
    pack: str
    visibility: Visibility
    description: str
    published: str | None = Field(description="The digest that was published last")


class PackDetail(ListedPack):
    versions: list[Version] = Field(description="The newest first")
    guests: list[str]


class Problem(BaseModel):
    detail: str
