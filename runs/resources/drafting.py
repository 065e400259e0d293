"""Turns a case into a draft: which values are references, which must be unique, which are fixed."""

from dataclasses import replace

from ...core.capture import is_key
from ...core.case import ABSENT, Case, Inputs, Spot, Tier
from ...core.operation import Json
from ...core.options import EndpointOptions, Options
from ...core.secret_shapes import is_secret_name
from ...core.unique import Unique
from ...fuzzer.cases import CaseMaker, OperationCases
from ...fuzzer.graph import Effect, Graph, Need, Node
from ...fuzzer.graph.entities import PATH, URL
from ...fuzzer.graph.words import plain, words
from ...fuzzer.values.prose import is_choice
from ...fuzzer.values.shapes import members
from ..ledger.nonces import is_nonce
from .draft import Binding, Draft, same
from .feeding import Feeding
from .guard import Guard
from .keys import at_top, key_names
from .pins import pinned, pinned_for_it

_LOGIN_FIELDS = frozenset({"username", "email", "login", "password"})
_LINK_FORMATS = ("uri", "url", "iri", "uri-reference", "iri-reference")
_FREE_TEXT = "name title label subject description text note comment message content body".split()


class Drafter:
    def __init__(self, graph: Graph, maker: CaseMaker, guard: Guard, options: Options) -> None:
        self.graph = graph
        self.maker = maker
        self.guard = guard
        self.options = options
        self.feeding = Feeding(options, guard)

    def cases(self, node: Node) -> OperationCases:
        return self.maker.of(node.operation)

    def pins(
        self, node: Node, inputs: Inputs, given: EndpointOptions | None = None
    ) -> dict[Spot, Json]:
        return pinned(self.options, self.graph, node, inputs, given)

    def check(self, draft: Draft, binding: Binding) -> None:
        """Raises UnsentError if the guard objects."""
        pins = self.pins(draft.node, binding.inputs, draft.given).items()
        pinned = [spot for spot, value in pins if str(binding.inputs.get(spot)) == str(value)]
        pinned = [spot for spot in pinned if spot not in draft.fed and spot not in binding.picks]
        meant = pinned_for_it(self.options, draft.node, draft.given).intersection(pinned)
        self.guard.check(draft, binding, pinned, meant)

    def with_missing_key(self, node: Node, inputs: Inputs, spot: Spot, serial: int) -> Inputs:
        """With an ID that no row has, where the schema allows one."""
        unique = self.cases(node).unique(inputs, spot)
        is_text = isinstance(inputs.get(spot), str)
        if is_text and node.writes and self.guard.takes_numbers(node, inputs, spot):
            return inputs.with_value(spot, str(Unique("integer").value(serial)))
        return inputs.with_value(spot, unique.value(serial)) if unique else inputs

    def _listed(self, node: Node, inputs: Inputs, spot: Spot) -> bool:
        listed = members(self.cases(node).schema_at(inputs, spot)) or ()
        return any(same(inputs.get(spot), member) for member in listed)

    def first(self, node: Node, inputs: Inputs) -> Draft:
        case = Case(node.endpoint, Tier.HAPPY, "a valid request", inputs)
        return self._wired(Draft(node, case), None)

    def grown(self, base: Draft, case: Case) -> Draft:
        """Another would-be working request: whatever is new in it gets real IDs too."""
        draft = base.varied(case)
        for spot in (*base.refs, *base.uniques):  # another value there is still a stand-in
            if is_key(case.inputs.get(spot)) and spot != case.changed:
                if spot in base.refs:
                    draft = replace(draft, refs={**draft.refs, spot: base.refs[spot]})
                elif spot[0] == "path" or is_nonce(spot):
                    draft = replace(draft, uniques={**draft.uniques, spot: base.uniques[spot]})
        kept = {s: it for s, it in base.tokens.items() if s != case.changed}
        return self._wired(replace(draft, tokens=kept), base.inputs)

    def given(self, base: Draft, own: EndpointOptions | None) -> Draft:
        """With the values of a journey's step, in place of those that set-up had."""
        node, inputs = base.node, base.inputs
        theirs = {*self.pins(node, inputs), *base.fed}
        for spot in theirs - self.pins(node, inputs, own).keys():
            if spot[0] != "path" and len(spot) > 1 and not self.cases(node).required(inputs, spot):
                inputs = inputs.without(spot)
        before = Inputs() if theirs else inputs  # what they covered may need a row again
        case = replace(base.case, inputs=inputs)
        return self._wired(replace(base, case=case, given=own, fed={}), before)

    def mutated(self, base: Draft, case: Case) -> Draft | None:
        """A case that is meant as it stands, or None if it would change a pinned value."""
        for spot, value in self.pins(base.node, base.inputs).items():
            if not same(case.inputs.get(spot), value) and spot[: len(case.changed)] != case.changed:
                return None
            if spot == case.changed:
                return None
        draft = base.varied(case)
        if case.changed and case.changed[0] != "path":  # parts that were added to hold the change
            wired = self._wired(draft, base.inputs, case.changed)
            draft = replace(draft, refs=wired.refs, uniques=wired.uniques)
        return draft

    def repaired(self, base: Draft, inputs: Inputs) -> Draft:
        """The LLM's answer to a refusal."""
        return self.grown(base, replace(base.case, inputs=inputs, origin="llm", labelled=False))

    def proposed(self, base: Draft, case: Case) -> Draft | None:
        """A case that was not made from `base`, moved onto its IDs."""
        inputs = case.inputs
        for spot, value in base.inputs.walk():
            kept = spot in base.refs or (spot[0] == "path" and len(spot) == 2)
            if kept and spot != case.changed and inputs.get(spot) is not ABSENT:
                inputs = inputs.with_value(spot, value)
        for spot, value in self.pins(base.node, inputs).items():
            inputs = inputs.with_value(spot, value)
        return self.mutated(base, replace(case, inputs=inputs))

    def _wired(self, draft: Draft, before: Inputs | None, leave: Spot = ()) -> Draft:
        node, inputs = draft.node, draft.inputs
        pins = self.pins(node, inputs, draft.given)
        for spot, value in pins.items():
            inputs = inputs.with_value(spot, value)
        if self.options.feeds:
            own = draft.given or self.options.endpoints.get(node.endpoint, EndpointOptions())
            pinned = replace(draft, case=replace(draft.case, inputs=inputs))
            draft = self.feeding.fed(pinned, self.cases(node), own)
            inputs = draft.inputs
        fixed = [*pins, *draft.fed, *draft.tokens, *([leave] if leave else [])]
        fresh = [
            spot
            for spot, value in inputs.walk()
            if is_key(value)
            and (before is None or not same(before.get(spot), value))
            and not any(spot[: len(other)] == other for other in fixed)
        ]
        refs = {s: need for s, need in draft.refs.items() if s not in pins}
        uniques = {s: unique for s, unique in draft.uniques.items() if s not in pins}
        colliding = self.cases(node).unique_spots(inputs) if node.writes and fresh else {}
        draft = replace(draft, case=replace(draft.case, inputs=inputs))
        for spot in (spot for spot in fresh if spot not in refs and spot not in uniques):
            if is_nonce(spot) and (nonce := self.cases(node).unique(inputs, spot)):
                uniques[spot] = nonce
            elif need := self._need(node, inputs, spot):
                refs[spot] = need
            elif unique := colliding.get(spot) or self._guarded(draft, spot):
                uniques[spot] = unique
        return replace(draft, refs=refs, uniques=uniques)

    def _guarded(self, draft: Draft, spot: Spot) -> Unique | None:
        """An ID that nothing supplies gets a value that cannot exist, unless any row will do."""
        if self._is_id(draft, spot) and not self.guard.may_refer(draft, spot, None):
            return self.cases(draft.node).unique(draft.inputs, spot)
        return None

    def _is_id(self, draft: Draft, spot: Spot) -> bool:
        return draft.node.writes and self.guard.references.is_id(draft.node, draft.inputs, spot)

    def _need(self, node: Node, inputs: Inputs, spot: Spot) -> Need | None:
        if spot[0] == "path":
            setting = self._listed(node, inputs, spot) and spot[1] not in node.keys
            return None if setting else node.path_needs.get(str(spot[1]))
        schema = self.cases(node).schema_at(inputs, spot)
        if is_choice(schema):
            return None
        name = plain(str(spot[-1]))
        updates = node.subject and node.writes and at_top(self.graph, node, spot)
        if updates and name in {"id", *key_names(self.graph, node.subject)}:  # it keeps its key
            return Need(node.path_needs[node.keys[-1]].kinds, str(spot[-1]))
        if name in _LOGIN_FIELDS and (users := self._logs_in_as(node, inputs)):
            return Need(users, str(spot[-1]))
        loosely = self.graph.is_required_need(node, spot) or schema.get("format") == "uuid"
        loosely |= node.writes and self.guard.references.counts_rows(node, inputs, spot)
        need, value = self.graph.need_at(node, spot, loosely=loosely), str(inputs.get(spot))
        spelling = URL if value.startswith("http") else PATH
        if kind := self.graph.kind_at(value):  # the example is a link to a row
            return Need((kind,), str(spot[-1]), role=need.role if need else "", spelled_as=spelling)
        if need and schema.get("format") in _LINK_FORMATS:
            return replace(need, spelled_as=URL if "reference" not in schema["format"] else PATH)
        return need

    def _logs_in_as(self, node: Node, inputs: Inputs) -> tuple[str, ...]:
        """A login is tried as a user that the run made, never as the run's own."""
        users = self.graph.named_kinds("owner", node.operation.path)
        if node.makes in users or node.effect is Effect.UPDATE or node.path_needs:
            return ()
        return users if inputs.get(("body", "password")) is not ABSENT else ()

    def creating(self, draft: Draft) -> Draft | None:
        """A PUT aimed at a new key, in place of an existing resource's."""
        node = draft.node
        key: Spot = ("path", node.keys[-1])
        if key in draft.fed:
            return draft
        unique = self.cases(node).unique(draft.inputs, key)
        if unique is None:
            return None
        uniques = {**draft.uniques, key: unique}
        refs = {spot: need for spot, need in draft.refs.items() if spot != key}
        for spot, need in list(refs.items()):  # the body repeats the key
            if spot[0] != "path" and need.kinds[:1] == (node.makes,) and not need.role:
                del refs[spot]
                if plain(str(spot[-1])) in key_names(self.graph, node.makes):
                    uniques[spot] = unique
        return replace(draft, refs=refs, uniques=uniques)

    def made_unique(self, draft: Draft, spots: tuple[Spot, ...]) -> Draft | None:
        """With no spots named, every plain string becomes unique."""
        inputs, pins = draft.inputs, self.pins(draft.node, draft.inputs)
        every = (s for s, value in inputs.walk() if isinstance(value, str) and s[0] != "header")
        wanted = [s for s in spots or every if s not in {*pins, *draft.uniques, *draft.tokens}]
        found = {
            spot: unique
            for spot in wanted
            if (spots or spot not in {*draft.refs, *draft.fed})
            and (unique := self.cases(draft.node).unique(inputs, spot, self._is_id(draft, spot)))
        }
        refs = {spot: need for spot, need in draft.refs.items() if spot not in found}
        fed = {spot: column for spot, column in draft.fed.items() if spot not in found}
        return (
            replace(draft, refs=refs, uniques={**draft.uniques, **found}, fed=fed)
            if found
            else None
        )

    def marked(self, draft: Draft, *, throughout: bool) -> Draft | None:
        """A create with a value by which its row can be known, or None if it has one or can have
        none. `throughout` makes all its text unique, for where existing rows cannot be seen."""
        cases = self.cases(draft.node)
        texts = [s for s, v in draft.inputs.walk() if isinstance(v, str) and s[0] == "body"]
        plain_texts = tuple(s for s in texts if s not in {*draft.refs, *draft.uniques})
        if throughout:
            return self.made_unique(draft, plain_texts) if plain_texts else None
        if any(self._is_marked(draft, spot) for spot in draft.uniques):
            return None
        added = [(s, v) for s, v in cases.additions(draft.inputs) if isinstance(v, str)]
        added = [(s, v) for s, v in added if s[0] == "body" and at_top(self.graph, draft.node, s)]
        options = [(s, draft.inputs.get(s)) for s in plain_texts if s not in draft.fed] + added
        for spot, value in sorted(options, key=lambda option: _freedom(option[0])):
            inputs = draft.inputs.with_value(spot, value)
            grown = self.grown(draft, replace(draft.case, inputs=inputs))
            if spot not in grown.refs and not self._is_id(grown, spot):
                grown = self.made_unique(grown, (spot,)) or grown
                if self._is_marked(grown, spot):
                    return grown
        return None

    def _is_marked(self, draft: Draft, spot: Spot) -> bool:
        serials, unique = self.guard.serials, draft.uniques.get(spot)
        hidden = is_secret_name(str(spot[-1])) or spot[0] in ("header", "cookie") or is_nonce(spot)
        return unique is not None and not hidden and serials.is_ours(unique.value(serials.base))


def _freedom(spot: Spot) -> int:
    """Lower for a field that is likelier to take any text, and to be shown in a list."""
    last = words(str(spot[-1]))[-1:]
    return next((rank for rank, word in enumerate(_FREE_TEXT) if (word,) == last), len(_FREE_TEXT))
