"""A recipe as one shell command, which shows its fault however often it is pasted.

The command makes the parents again, with new unique values, and deletes what it made. A step runs
only inside the `if` of the one before it, so no key is used unless its own create gave it.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from ...core.capture import Source, is_key
from ...core.operation import Json
from ...core.recipe import Recipe, RecipeStep
from ...core.template import ESCAPES, Escape, Pieces, Slot, Template
from ...core.unique import Unique
from ..ledger.serials import is_wide
from ..resources.dispatcher import Dispatcher
from .shell import (
    NEW_SERIAL,
    Parts,
    Variable,
    is_plain,
    key_in_answer,
    key_in_list,
    printed,
    unique_parts,
    unique_value,
    word,
)

_LONGEST_ARGUMENT = 100_000  # Linux refuses one past 128 KB
_KEPT = "-sSi -w ' %{http_code}'"  # an answer goes into `r`, with its status at the end
_STATUS = "${r##* }"
_QUIET = "-sS -o /dev/null"
_CONSENT = "ALLOW_DESTRUCTIVE"
_NOBODY = "nobody"  # no user has this name
_READS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class Server:
    origin: str
    logins: Mapping[str, Sequence[str]]  # by the user's name
    connect: Sequence[str]  # what is left of those without the credentials


@dataclass(frozen=True)
class CurlStep:
    """A recipe's step, with what a shell command needs to know of the row that it makes."""

    endpoint: str
    request: Template
    fresh: dict[str, Unique]  # the unique slots that get a new value on each paste
    captures: dict[str, Source]
    listed: dict[str, str]  # slots that are filled from `listing`, each with its field
    listing: Template | None = None
    delete: Template | None = None  # for the row that it makes
    tokens: dict[str, Source] = field(default_factory=dict)  # that its DELETE takes from a read
    created: list[int] = field(default_factory=list)  # the statuses which say that it made one
    unguarded: bool = False  # a write by a key that is not the command's own
    shown: bool = False  # its answer is printed

    @property
    def marks(self) -> list[str]:
        """Its slots whose values no other row can hold."""
        return [name for name, unique in self.fresh.items() if is_wide(unique)]

    @property
    def names_its_row(self) -> bool:
        """Whether its DELETE can meet no other row, whatever became of the request."""
        slots = {slot.name for slot in _slots_of(self.delete)}
        return not slots.isdisjoint(self.marks) and slots.isdisjoint({*self.captures, *self.listed})


class CurlWriter:
    """`values` has what each slot held in the run."""

    def __init__(
        self, dispatcher: Dispatcher, server: Server, recipe: Recipe, values: Mapping[str, Json]
    ) -> None:
        self._server, self._values = server, values
        self._steps = [_step(dispatcher, step, n) for n, step in enumerate(recipe.every_step, 1)]
        first = len(recipe.steps) - 1
        own = self._steps[first]
        if recipe.anonymous:
            own = self._steps[first] = replace(own, request=replace(own.request, user=_NOBODY))
        # The read after it is then the last step, and is sent whatever its own answer is.
        self._judged = first if recipe.after and not recipe.together else None
        if self._judged is not None:
            self._steps[first], first = replace(own, shown=True), first + 1
        self._parents = self._steps[:first]
        self._own = self._steps[first : first + 1 + len(recipe.together)]
        self._after = self._steps[-1] if recipe.after and recipe.together else None
        self._fresh = {name: u for step in self._steps for name, u in step.fresh.items()}
        self._heir = next((it.heir for it in recipe.every_step if it.heir is not None), None)
        self._keys = {n for it in self._steps for n in (*it.captures, *it.listed, *it.tokens)}
        self._readers: dict[str, str] = {}  # the name of a shell function, by its body
        self._escapes: dict[str, set[Escape]] = defaultdict(set)  # in which each slot is used
        for step in self._steps:
            for slot in (*_slots_of(step.request), *_slots_of(step.delete)):
                self._escapes[slot.name].add(slot.escape)

    def command(self) -> str:
        if lost := next((s for s in self._parents if s.listed and not s.listing), None):
            return _refusal(f"No answer gives the key from {lost.endpoint}: use rubric replay")
        text = self._at_once() if self._own[1:] else self._alone(self._own[0])
        text = self._if_free(self._own[0], text)
        for index in reversed(range(len(self._parents))):
            text = self._if_free(self._parents[index], self._after_parent(index, text))
        if unguarded := next((step for step in self._steps if step.unguarded), None):
            why = f"{unguarded.endpoint} may change existing data: set {_CONSENT}=1 to send it"
            text = _if(f'[ "${_CONSENT}" = 1 ]', text, _refusal(why))
        text = "".join(f"{name}() {{ {body}; }}; " for body, name in self._readers.items()) + text
        if self._fresh:
            fresh = enumerate(self._fresh.items())
            made = "".join(f"{name}={unique_value(unique, n)}; " for n, (name, unique) in fresh)
            text = f"{NEW_SERIAL} || exit; {made}{text}"
        plain = len(self._steps) == 1 and not self._fresh and not self._own[0].delete
        return text if plain else f"({text})"  # its variables stay out of the user's shell

    def _after_parent(self, index: int, rest: str) -> str:
        step = self._parents[index]
        sent = f"r=$({self._curl(step.request, _KEPT)})"
        if step.shown:
            sent = f"{{ {sent}; printf '%s\\n' \"${{r% *}}\"; }}"
        if index == self._judged and not step.captures and not step.listed:
            return f"{sent}; " + "; ".join(
                [rest, self._deleting(step)] if step.names_its_row else [rest]
            )
        worked = " && ".join([sent, _status_in(step.created), *self._reading_keys(step)])
        # A key that has been freed may be another row's by the end.
        if (freed := self._deleted_by(index)) is not None:
            rest = f"gone{freed}=1; {rest}"
        if step.delete:
            delete = self._deleting(step)
            if any(self._deleted_by(later) == index for later in range(len(self._parents))):
                rest = f'gone{index}=; {rest}; [ "$gone{index}" ] || {delete}'
            elif _same_row(self._own[0].request, step.delete):
                rest = f"{rest}; {_status_in([])} || {delete}"
            else:
                rest = f"{rest}; {delete}"
        failed = "made no row to use" if step.captures or step.listed else "failed"
        why = word([f"Stopped: {step.endpoint} {failed}; status".encode(errors="replace")])
        return _if(worked, rest, f"printf '%s %s\\n' {why} \"{_STATUS}\" >&2; false")

    def _deleted_by(self, index: int) -> int | None:
        """The earlier step whose row this one deletes."""
        if index == self._judged:
            return None  # it may have been refused
        request, earlier = self._parents[index].request, enumerate(self._parents[:index])
        return next((n for n, step in earlier if _same_row(request, step.delete)), None)

    def _if_free(self, step: CurlStep, text: str) -> str:
        """A PUT creates by a key that it was given, and another row may have that by now."""
        if step.request.method != "PUT" or not step.delete or step.names_its_row:
            return text
        read = self._curl(
            Template("GET", step.request.target, user=step.request.user), "-fs -o /dev/null"
        )
        return _if(read, _refusal(f"Stopped: {step.endpoint} would overwrite a row"), text)

    def _alone(self, step: CurlStep) -> str:
        if step.delete and step.names_its_row:
            sent = self._curl(step.request, "-i")
            return f"{sent}; {self._deleting(step)}"
        deletes = any(_same_row(step.request, parent.delete) for parent in self._parents)
        if not step.delete and not deletes:
            return self._curl(step.request, "-i")
        sent = self._curl(step.request, _KEPT)
        shown = f"r=$({sent}); printf '%s\\n' \"${{r% *}}\""
        return f"{shown}; {self._delete_if_made(step)}" if step.delete else shown

    def _delete_if_made(self, step: CurlStep, *, once: bool = False) -> str:
        """An odd request may get an existing row for an answer, so a bare 200 proves nothing."""
        assert step.delete
        proofs = [_status_in(step.created)]
        if step.created != [201] and not step.listed:
            echoes = "|".join(f'*"${mark}"*' for mark in step.marks)
            if not echoes:
                return ":"
            proofs.append(f"case $r in {echoes}) ;; *) false;; esac")
        delete = self._deleting(step)
        proofs += self._reading_keys(step)
        if once:  # several answers may show one row
            url = word(self._parts(step.delete.target))
            proofs.append(f'case $seen in *" "{url}" "*) false;; esac')
            delete = f'seen="$seen "{url}" "; {delete}'
        return _if(" && ".join(proofs), delete)

    def _at_once(self) -> str:
        own = self._own[0]
        keeps = own.delete is not None and not own.names_its_row
        calls = []
        for number, (request, same) in enumerate(groupby(step.request for step in self._own)):
            times = len(list(same))
            flags = f"{_QUIET} -w '%{{http_code}}\\n'"
            if keeps:
                file = f'"$d"/{number}' + ("'-#1'" if times > 1 else "")
                flags = f"-sSi -o {file} -w '%{{http_code}} %{{filename_effective}}\\n'"
            # A range in the fragment makes curl repeat a request, and is never sent.
            repeat = f"'#[1-{times}]'" if times > 1 else ""
            calls.append(" ".join(self._arguments(request, flags, globs=True)) + repeat)
        text = f"curl -Z --parallel-immediate {' --next '.join(calls)}"
        if keeps:  # nothing is deleted until all have been answered
            text = f'd=$(mktemp -d) && {text} >"$d"/all; cut -d\' \' -f1 "$d"/all'
        elif any(_same_row(own.request, parent.delete) for parent in self._parents):
            text = f'r=$({text}); echo "$r"; case $r in *20?*) r=200;; *) r=;; esac'
        if self._after:
            text += f"; {self._curl(self._after.request, '-i')}"
        if keeps:
            each = f'r="$(cat "$f" 2>/dev/null) $s"; {self._delete_if_made(own, once=True)}'
            return f'{text}; seen=; while read -r s f; do {each}; done <"$d"/all; rm -r "$d"'
        deletes = (self._deleting(it) for it in self._own if it.delete and it.names_its_row)
        return "; ".join([text, *dict.fromkeys(deletes)])

    def _deleting(self, step: CurlStep) -> str:
        """A row that may have changed hands is deleted by whoever reads its mark at its key."""
        assert step.delete
        if self._heir is None:
            return self._deleting_as_given(step)
        marks, tries = [f'*"${mark}"*' for it in self._steps for mark in it.marks], []
        for user in dict.fromkeys([step.delete.user, self._heir]) if marks else ():
            read = self._curl(Template("GET", _path_of(step.delete.target), user=user), "-s")
            delete = self._deleting_as_given(replace(step, delete=replace(step.delete, user=user)))
            tries.append(f"case $({read}) in {'|'.join(marks)}) {delete};; esac")
        return f"{{ {'; '.join(tries)}; }}" if tries else self._deleting_as_given(step)

    def _deleting_as_given(self, step: CurlStep) -> str:
        assert step.delete
        delete = self._curl(step.delete, _QUIET)
        if not step.tokens:
            return delete
        read = self._curl(
            Template("GET", _path_of(step.delete.target), user=step.delete.user), _KEPT
        )
        return f"({' && '.join([f'r=$({read})', *self._in_answer(step.tokens), delete])})"

    def _in_answer(self, sources: Mapping[str, Source]) -> list[str]:
        return [
            self._assignment(name, escape, key_in_answer(source, escape))
            for name, source in sources.items()
            for escape in sorted(self._escapes[name])
        ]

    def _reading_keys(self, step: CurlStep) -> list[str]:
        """Assignments, each of which fails unless it finds its key."""
        found = self._in_answer(step.captures)
        if step.listed and step.listing:
            found.append(f"r=$({self._curl(step.listing, _KEPT)})")
            marks = [Variable(mark) for mark in step.marks]
            found += [
                self._assignment(name, escape, key_in_list(field, marks, escape))
                for name, field in step.listed.items()
                for escape in sorted(self._escapes[name])
            ]
        return found

    def _assignment(self, name: str, escape: Escape, reader: str) -> str:
        function = self._readers.setdefault(reader, f"key{len(self._readers) + 1}")
        return f"{self._variable(name, escape).name}=$({function})"

    def _variable(self, name: str, escape: Escape) -> Variable:
        return Variable(name if len(self._escapes[name]) == 1 else f"{name}_{escape}")

    def _curl(self, request: Template, flags: str) -> str:
        body = self._parts(request.body or ())
        size = sum(len(part) for part in body if isinstance(part, bytes))
        piped = not is_plain(body) or size > _LONGEST_ARGUMENT
        words = " ".join(self._arguments(request, flags, piped=piped))
        return f"{printed(body)} | curl {words}" if piped else f"curl {words}"

    def _arguments(
        self,
        request: Template,
        flags: str,
        *,
        piped: bool = False,
        globs: bool = False,
    ) -> list[str]:
        words = [flags]
        if request.method != ("GET" if request.body is None else "POST"):
            words += ["-I"] if request.method == "HEAD" else ["-X", shlex.quote(request.method)]
        words += self._server.logins.get(request.user, self._server.connect)
        for name, value in request.headers:
            if (name.lower(), value) == ("accept", (b"*/*",)):
                continue  # curl's own
            header = (f"{name}: ".encode(), *value) if any(value) else (f"{name};".encode(),)
            words += ["-H", word(self._parts(header))]
        if request.body is not None:
            if not any(name.lower() == "content-type" for name, _ in request.headers):
                words += ["-H", "Content-Type:"]
            body = self._parts(request.body)
            words += ["--data-binary", "@-"] if piped else ["--data-raw", word(body)]
        target = self._parts(request.target)
        if globs:
            target = [_unglobbed(part) for part in target]
        url = word([self._server.origin.encode(), *target])
        if not globs and ("[" in url or "{" in url):
            words.append("-g")
        if "/." in url:
            words.append("--path-as-is")
        return [*words, url]

    def _parts(self, pieces: Pieces) -> Parts:
        parts: list[bytes | Variable] = []
        for piece in pieces:
            if not isinstance(piece, Slot):
                parts.append(piece)
            elif piece.name in self._fresh:
                parts += unique_parts(self._fresh[piece.name], piece.escape, Variable(piece.name))
            elif piece.name in self._keys:
                parts.append(self._variable(piece.name, piece.escape))
            else:
                parts.append(ESCAPES[piece.escape](self._values[piece.name]))
        return parts


def _if(condition: str, then: str, otherwise: str = "") -> str:
    ending = f"; else {otherwise}; fi" if otherwise else "; fi"
    return f"if {condition}; then {then}{ending}"


def _status_in(statuses: Sequence[int]) -> str:
    """With none given, any 2xx."""
    if len(statuses) == 1:
        return f'[ "{_STATUS}" = {statuses[0]} ]'
    return f"case {_STATUS} in {'|'.join(map(str, statuses)) or '2??'}) ;; *) false;; esac"


def _refusal(why: str) -> str:
    return f"printf '%s\\n' {word([why.encode(errors='replace')])} >&2; false"


def _same_row(request: Template, delete: Template | None) -> bool:
    def path(template: Template) -> bytes:
        pieces = (f"<{p.name}>".encode() if isinstance(p, Slot) else p for p in template.target)
        return b"".join(pieces).partition(b"?")[0]

    return delete is not None and request.method == "DELETE" and path(request) == path(delete)


def _unglobbed(part: bytes | Variable) -> bytes | Variable:
    return re.sub(rb"([][{}])", rb"\\\1", part) if isinstance(part, bytes) else part


def _step(dispatcher: Dispatcher, step: RecipeStep, number: int) -> CurlStep:
    request = replace(step.request.load(), user=step.user)
    # A new value from a short series could be an existing row's, which an upsert would overwrite.
    fresh = {name: u for name, u in step.uniques.items() if is_wide(u) or step.inserts}
    keys = sum(isinstance(piece, Slot) for piece in request.target)
    by_other_key = keys < max(step.endpoint.count("{"), request.method != "POST")
    unguarded = by_other_key and request.method not in _READS and not dispatcher.guard.enabled
    plain = CurlStep(
        step.endpoint,
        request,
        fresh,
        dict(step.captures),
        dict(step.listed),
        unguarded=unguarded,
        shown=step.shown,
    )
    if step.undo:
        return _with_undo(plain, step, number)
    return _with_listing(dispatcher, plain, number)


def _slots_of(template: Template | None) -> list[Slot]:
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
        if isinstance(piece, bytes) or piece.name not in keys:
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
    delete = Template(old.method, tuple(map(renamed, old.target)), headers, body, step.undo.user)
    tokens, created = step.undo.tokens, step.undo.statuses
    return replace(plain, captures=captures, delete=delete, tokens=tokens, created=created)


def _with_listing(dispatcher: Dispatcher, plain: CurlStep, number: int) -> CurlStep:
    """For a create whose answer has no key: its row is looked for in the list at its own path."""
    node, path = dispatcher.graph.nodes[plain.endpoint], plain.endpoint.partition(" ")[2]
    listers = dispatcher.graph.kinds[node.makes].listers if node.makes else []
    if not plain.marks or f"GET {path}" not in listers:
        return plain
    collection = _path_of(plain.request.target)
    plain = replace(plain, listing=Template("GET", collection, user=plain.request.user))
    undo = dispatcher.undo.undoing(node)
    if undo is None or undo.in_answer or not undo.taker.node.keys:
        return plain
    key = undo.taker.node.keys[-1]
    pick = undo.aimed.picks.get(("path", key))
    if not pick or undo.taker.node.endpoint != f"DELETE {path}/{{{key}}}":
        return plain
    name = next((n for n, known in plain.listed.items() if known == pick.field), f"row{number}")
    delete = Template("DELETE", (*collection, b"/", Slot(name, "url")), user=plain.request.user)
    return replace(plain, listed={**plain.listed, name: pick.field}, delete=delete)


def _path_of(target: Pieces) -> Pieces:
    for index, piece in enumerate(target):
        if isinstance(piece, bytes) and b"?" in piece:
            return (*target[:index], piece.partition(b"?")[0])
    return target
