"""A recipe's steps, with what a shell command needs to know of the rows that they make."""

from dataclasses import dataclass, field, replace

from ...core.capture import Source, is_key
from ...core.recipe import RecipeStep
from ...core.template import ESCAPES, Pieces, Slot, Template
from ...core.unique import Unique
from ..ledger.serials import is_wide
from ..resources.dispatcher import Dispatcher

_READS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class CurlStep:
    endpoint: str
    request: Template
    fresh: dict[str, Unique]  # the unique slots that get a new value on each paste
    captures: dict[str, Source]
    listed: dict[str, str]  # slots that are filled from `listing`, each with its field
    listing: Template | None = None
    delete: Template | None = None  # for the row that it makes
    created: list[int] = field(default_factory=list)  # the statuses which say that it made one
    unguarded: bool = False  # a write by a key that is not the command's own

    @property
    def marks(self) -> list[str]:
        """Its slots whose values no other row can hold."""
        return [name for name, unique in self.fresh.items() if is_wide(unique)]

    @property
    def names_its_row(self) -> bool:
        """Whether its DELETE can meet no other row, whatever became of the request."""
        slots = {slot.name for slot in slots_of(self.delete)}
        return not slots.isdisjoint(self.marks) and slots.isdisjoint({*self.captures, *self.listed})


def curl_step(dispatcher: Dispatcher, step: RecipeStep, number: int) -> CurlStep:
    request = step.request.load()
    # A new value from a short series could be an existing row's, which an upsert would overwrite.
    fresh = {name: u for name, u in step.uniques.items() if is_wide(u) or step.inserts}
    keys = sum(isinstance(piece, Slot) for piece in request.target)
    by_other_key = keys < max(step.endpoint.count("{"), request.method != "POST")
    unguarded = (
        by_other_key and request.method not in _READS and not dispatcher.drafter.guard.enabled
    )
    plain = CurlStep(
        step.endpoint, request, fresh, dict(step.captures), dict(step.listed), unguarded=unguarded
    )
    return (
        _with_undo(plain, step, number) if step.undo else _with_listing(dispatcher, plain, number)
    )


def slots_of(template: Template | None) -> list[Slot]:
    if template is None:
        return []
    parts = (template.target, template.body or (), *(value for _, value in template.headers))
    return [piece for pieces in parts for piece in pieces if isinstance(piece, Slot)]


def _with_undo(plain: CurlStep, step: RecipeStep, number: int) -> CurlStep:
    """Rewrites the DELETE in the recipe's own slots."""
    assert step.undo
    keys, captures = step.undo.keys, dict(plain.captures)
    if any(source.kind == "constant" and not is_key(source.value) for source in keys.values()):
        return replace(plain, created=step.undo.statuses)

    def renamed(piece: bytes | Slot) -> bytes | Slot:
        if isinstance(piece, bytes):
            return piece
        source = keys[piece.name]
        if source.kind == "constant":
            return ESCAPES[piece.escape](source.value)
        if source.kind == "slot":
            return Slot(source.value, piece.escape)
        known = (name for name, other in captures.items() if other == source)
        name = next(known, f"row{number}_{len(captures)}")
        captures[name] = source
        return Slot(name, piece.escape)

    old = step.undo.request.load()
    headers = tuple((name, tuple(map(renamed, value))) for name, value in old.headers)
    body = None if old.body is None else tuple(map(renamed, old.body))
    delete = Template(old.method, tuple(map(renamed, old.target)), headers, body)
    return replace(plain, captures=captures, delete=delete, created=step.undo.statuses)


def _with_listing(dispatcher: Dispatcher, plain: CurlStep, number: int) -> CurlStep:
    """For a create whose answer has no key: its row is looked for in the list at its own path."""
    node, path = dispatcher.graph.nodes[plain.endpoint], plain.endpoint.partition(" ")[2]
    listers = dispatcher.graph.kinds[node.makes].listers if node.makes else []
    if not plain.marks or f"GET {path}" not in listers:
        return plain
    collection = _path_of(plain.request.target)
    plain = replace(plain, listing=Template("GET", collection))
    undo = dispatcher.undo.undoing(node)
    if undo is None or undo.in_answer or not undo.taker.node.keys:
        return plain
    key = undo.taker.node.keys[-1]
    pick = undo.aimed.picks.get(("path", key))
    if not pick or undo.taker.node.endpoint != f"DELETE {path}/{{{key}}}":
        return plain
    name = next((n for n, known in plain.listed.items() if known == pick.field), f"row{number}")
    delete = Template("DELETE", (*collection, b"/", Slot(name, "url")))
    return replace(plain, listed={**plain.listed, name: pick.field}, delete=delete)


def _path_of(target: Pieces) -> Pieces:
    for index, piece in enumerate(target):
        if isinstance(piece, bytes) and b"?" in piece:
            return (*target[:index], piece.partition(b"?")[0])
    return target
