"""Field types and answer wrappers that the resources share."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar
from uuid import UUID, uuid4

from pydantic import AfterValidator, BaseModel, Field

T = TypeVar("T")

READ_ONLY: dict[str, Any] = {"readOnly": True}
WRITE_ONLY: dict[str, Any] = {"writeOnly": True}


def _trim(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


Title = Annotated[str, Field(min_length=1, max_length=120, pattern=r"\S"), AfterValidator(_trim)]
Text = Annotated[str, Field(max_length=2000)]
Cents = Annotated[int, Field(strict=True, ge=0, le=10_000_000)]
Count = Annotated[int, Field(strict=True, ge=1, le=1000)]
Secret = Annotated[str, Field(min_length=8, max_length=128)]


class Record(BaseModel):
    id: UUID = Field(json_schema_extra=READ_ONLY)
    version: int = Field(description="Goes up with every write.", json_schema_extra=READ_ONLY)
    created_at: datetime = Field(json_schema_extra=READ_ONLY)
    updated_at: datetime = Field(json_schema_extra=READ_ONLY)


class Meta(BaseModel):
    request_id: UUID


class PageMeta(Meta):
    limit: int
    has_more: bool
    next_cursor: str | None = Field(description="Send as `cursor` to get the next page.")


class One(BaseModel, Generic[T]):
    data: T
    meta: Meta


class Page(BaseModel, Generic[T]):
    data: list[T]
    meta: PageMeta


def wrap(data: object, **meta: object) -> dict[str, Any]:
    return {"data": data, "meta": {"request_id": uuid4(), **meta}}
