"""What each operation makes and needs."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from ...core.case import Spot
from ...core.operation import Operation
from ...core.success import Success
from .words import Words


class Effect(StrEnum):
    READ = "read"  # includes a POST that only searches
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    ACTION = "action"


@dataclass(frozen=True)
class Need:
    """An input that takes a key of some resource."""

    kinds: tuple[str, ...]  # the kinds that could supply it, likeliest first
    name: str  # which key: "id", "slug", "work_pool_name"
    role: str = ""  # tells `to_account_id` from `from_account_id`: each gets its own resource
    place: str = ""  # for a path parameter, the path up to it, without parameter names
    pointer: Spot = ()  # into the creating response, when a link says where the key is
    pattern: str = ""  # of a name that spans segments, such as `depots/7/crates/9`
    spelled_as: str = ""  # the resource's PATH or URL field, where a relation is given as one


@dataclass
class Kind:
    """A type of resource, named by its collection's path. The lists hold endpoints."""

    id: str
    noun: Words
    makers: list[str] = field(default_factory=list)
    listers: list[str] = field(default_factory=list)
    readers: list[str] = field(default_factory=list)
    deleters: list[str] = field(default_factory=list)
    parameters: set[str] = field(default_factory=set)  # plain names, after it in any path
    key_names: set[str] = field(default_factory=set)  # of the path parameters that take its keys
    users: list[str] = field(default_factory=list)  # those that act on, or read, one of its rows

    @property
    def supplied(self) -> bool:
        return bool(self.makers or self.listers)


@dataclass
class Node:
    operation: Operation
    effect: Effect
    path_needs: dict[str, Need] = field(default_factory=dict)  # in the path's order
    linked: dict[str, Need] = field(default_factory=dict)  # other parameters, from links
    subject: str | None = None  # the kind whose key ends the path
    keys: tuple[str, ...] = ()  # the path parameters that hold the subject's key
    context: str | None = None  # the innermost collection in the path
    makes: str | None = None
    lists: str | None = None
    asks_a_model: bool = False

    @cached_property
    def endpoint(self) -> str:
        return self.operation.endpoint

    @cached_property
    def success(self) -> Success:
        return replace(Success.of(self.operation), from_model=self.asks_a_model)

    @property
    def writes(self) -> bool:
        return self.effect is not Effect.READ

    @property
    def chooses_key(self) -> bool:
        """Whether it creates a resource under a key that the client puts in the path."""
        return self.makes is not None and self.makes == self.subject
