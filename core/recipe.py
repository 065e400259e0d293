"""The stored steps that rebuild a finding's parent resources and send its request again.

Slots share one namespace: a step fills them with unique values, or with keys from its answer, and
later steps use them. Bytes are stored as Latin-1 text. A recipe holds no credentials.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel

from .capture import Source
from .case import Spot
from .demand import Demand
from .template import Pieces, Slot, Template
from .unique import Unique


class StoredTemplate(BaseModel):
    method: str
    target: list[str | Slot]
    headers: dict[str, list[str | Slot]] = {}
    body: list[str | Slot] | None = None

    @classmethod
    def of(cls, template: Template) -> Self:
        return cls(
            method=template.method,
            target=_stored(template.target),
            headers={name: _stored(value) for name, value in template.headers},
            body=None if template.body is None else _stored(template.body),
        )

    @property
    def slots(self) -> set[str]:
        parts = (self.target, self.body or [], *self.headers.values())
        return {piece.name for pieces in parts for piece in pieces if isinstance(piece, Slot)}

    def load(self) -> Template:
        headers = tuple((name, _loaded(value)) for name, value in self.headers.items())
        body = None if self.body is None else _loaded(self.body)
        return Template(self.method, _loaded(self.target), headers, body)


class Undo(BaseModel):
    """The DELETE for what a step creates. With no document, only this tells of its route."""

    request: StoredTemplate
    keys: dict[str, Source]
    statuses: list[int]
    tokens: dict[str, Source] = {}  # slots that a read of the row fills, just before
    user: str = ""  # who sends it, if not the main user


class RecipeStep(BaseModel):
    endpoint: str
    request: StoredTemplate
    uniques: dict[str, Unique] = {}
    captures: dict[str, Source] = {}
    supplied: dict[str, str] = {}  # slots that a value hook fills, each with its name
    undo: Undo | None = None
    listed: dict[str, str] = {}  # slots for keys that only a list shows, each with its field
    inserts: list[list[str]] = []  # sets of fields that were seen to be no upsert's key
    demanded: list[Spot] = []  # optional in the document, but the server asked for them
    names_existing: bool = False  # it holds the key of a row that was there before the run
    user: str = ""  # who sends it, if not the main user
    shown: bool = False  # its answer is part of the evidence
    unasked: list[Spot] = []  # fields of the row that its schema does not take
    heir: str | None = None  # the user whom one of those names as the row's owner


class Expectation(BaseModel):
    """What shows a fault that no single answer does. `earlier` is the last step that is shown.

    succeeds, refused  The request is served, or turned away.
    reveals            Its answer holds what `earlier` showed to the row's owner.
    changes            `after` shows another `field` than `earlier`, or no row at all.
    changes_anyway     The same, though the request is refused.
    stores_anyway      `after` holds the request's mark, though it is refused.
    loses              It succeeds, and `after` shows the same `field` as `earlier`.
    keeps              `after` shows the value that it sent for `field`.
    repeats            It answers with another row than `earlier` did.
    same_rows          It lists what `earlier` did, though the rows differ in `field`.
    slower             It takes far longer than `earlier`, for its size.
    pages              The pages of its list do not add up to the whole.
    """

    sign: Literal[
        "succeeds",
        "refused",
        "reveals",
        "changes",
        "changes_anyway",
        "stores_anyway",
        "loses",
        "keeps",
        "repeats",
        "same_rows",
        "slower",
        "pages",
    ]
    field: str = ""
    noun: tuple[str, ...] = ()  # of the rows, to find them in an envelope


class Recipe(BaseModel):
    """The last step is the finding's own request."""

    steps: list[RecipeStep]
    anonymous: bool = False  # it goes without credentials
    together: list[RecipeStep] = []  # sent at the same instant as it
    after: RecipeStep | None = None  # a read that shows the harm, or that must show what those sent
    expect: Expectation | None = None
    demand: Demand | None = None  # what the answer's schema asks for, where it was broken
    roles: dict[str, str] = {}  # of the users in its steps, as far as the users file gave them
    params: dict[str, Any] = {}  # `request.params`, for a rule
    detail: str = ""  # which fault of its kind: a schema location, a rule's id, a race's sign

    @property
    def every_step(self) -> list[RecipeStep]:
        return [*self.steps, *self.together, *([self.after] if self.after else [])]


def _stored(pieces: Pieces) -> list[str | Slot]:
    return [piece if isinstance(piece, Slot) else piece.decode("latin-1") for piece in pieces]


def _loaded(pieces: list[str | Slot]) -> Pieces:
    return tuple(p if isinstance(p, Slot) else p.encode("latin-1", "replace") for p in pieces)
