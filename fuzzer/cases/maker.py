"""All the cases of a document. The same seed and document give the same cases in any process."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from random import Random

from ...core.case import CASES_PER_TIER, Case, Inputs, Spot, Tier
from ...core.operation import Api, Json, Operation
from ...core.unique import Unique
from ..values import Shape, Shapes
from ..values.maker import Values
from . import uniques
from .explore import explore
from .happy import Happy, _Draft
from .hostile import Mutation, hostile
from .layout import Fixed, Layout
from .order import interleave
from .systematic import Systematic
from .validator import RequestValidator

_MOST_STARTS = 8
_MOST_BASES = 64
_MOST_MISSES = 30  # drafts in a row that are invalid or repeats, before the search ends


class OperationCases:
    def __init__(
        self,
        operation: Operation,
        values: Values,
        fixed: Fixed,
        others: Sequence[Operation],
        recorded: Sequence[Inputs] = (),
    ) -> None:
        self.operation = operation
        self._case = partial(Case, operation.endpoint)
        self._layout = Layout(operation, values, fixed, others)
        self._validator = RequestValidator(self._layout)
        self._happy = Happy(self._layout, recorded)
        # By identity: each base of an exploration, its fingerprint, and whether it is plain.
        self._bases: dict[int, tuple[Inputs, int | None, bool]] = {}

    def starts(self) -> list[Inputs]:
        """Distinct valid first tries. If the schema allows none, the nearest misses."""
        return [case.inputs for case in (*self.recorded, *self._starts)]

    @cached_property
    def recorded(self) -> list[Case]:
        """They have worked, whatever the schema says of them."""
        return self._sift(self._happy.recorded(), _MOST_STARTS, lenient=True)

    @cached_property
    def first_start(self) -> Inputs | None:
        """The first of them, which as a rule is the only one that is needed."""
        least = next(self._happy.first_tries())
        found = self.recorded or self._sift([least], 1) or self._starts
        return found[0].inputs if found else None

    def additions(self, base: Inputs) -> list[tuple[Spot, Json]]:
        """Each optional part that `base` lacks, with a plausible value, shallow ones first."""
        added = self._happy.additions(base)
        return [it for it in added if not self.risky_spot(base.with_value(*it))]

    def value_for(self, inputs: Inputs, spot: Spot, variant: int = 0, full: bool = False) -> Json:
        """A plausible valid value. Other variants give other values, members and branches."""
        value = self._layout.make(self._layout.schema(inputs, spot), spot, variant, full)
        if self._layout.patches.is_patch(inputs) and self.risky_spot(
            inputs.with_value(spot, value)
        ):
            return inputs.get(spot)
        return value

    def risky_spot(self, inputs: Inputs) -> Spot | None:
        """Where a patch points at a field that may reach other rows. No case has such a spot."""
        return self._layout.patches.risk(inputs)

    def schema_at(self, inputs: Inputs, spot: Spot) -> Shape:
        return self._layout.shape(inputs, spot)

    def required(self, inputs: Inputs, spot: Spot) -> bool:
        return self._layout.required(inputs, spot)

    def violation(self, inputs: Inputs) -> str | None:
        """Why the request is invalid as it travels, or None."""
        return self._validator.check(inputs).problem

    def changes(self, base: Inputs) -> Iterator[Case]:
        """Every edge and malformed case, each one change from `base`. Any prefix is a spread."""
        around = Systematic(self._layout, self._validator, base)
        return interleave([around.cases(Tier.EDGE), around.cases(Tier.MALFORMED)])

    def hostile(self, base: Inputs) -> Iterator[Case]:
        """What schemas do not say, the likeliest to crash a server first."""
        seen = {None, self._layout.fingerprint(base)}
        sound = self.violation(base) is None
        for mutation in hostile(self._layout, base):
            if (mark := self._layout.fingerprint(mutation.inputs)) not in seen:
                seen.add(mark)
                yield self._labelled(mutation, sound)

    def explore(self, base: Inputs, rng: Random) -> Case:
        """One random change. Its result can be the base of another."""
        if id(base) not in self._bases:
            if len(self._bases) == _MOST_BASES:
                self._bases.clear()
            self._bases[id(base)] = (base, self._layout.fingerprint(base), self._is_plain(base))
        _, mark, plain = self._bases[id(base)]
        same = (None, mark)
        for _ in range(_MOST_MISSES):
            mutation = explore(self._layout, base, rng)
            if mutation and self._layout.fingerprint(mutation.inputs) not in same:
                return self._labelled(mutation, plain)
        return self._labelled(Mutation("the same request again", base), False)

    def tier(self, tier: Tier, base: Inputs | None = None) -> list[Case]:
        """A tier's cases, around `base` if one is known to work."""
        count = CASES_PER_TIER[tier]
        if tier is Tier.HAPPY and base is not None:
            return self._sift(self._happy.around(base), count, self.violation(base) is not None)
        if tier is Tier.HAPPY:
            return self._sift(self._happy.drafts(), count) or self._starts
        if base is None and not self._starts:
            return []
        around = Systematic(self._layout, self._validator, base or self._starts[0].inputs)
        return list(islice(around.cases(tier), count))

    def unique(self, inputs: Inputs, spot: Spot, may_refer: bool = True) -> Unique | None:
        """Valid values without end that look like the present one, if there are such.

        A number is far from every real key, unless its name shows a quantity. Without `may_refer`,
        as for a value that only has to differ, it is small unless its name shows a key.
        """
        return uniques.unique(self._layout, inputs, spot, may_refer)

    def unique_spots(self, inputs: Inputs) -> dict[Spot, Unique]:
        """The spots of the body where a second create would collide with the first."""
        return uniques.unique_spots(self._layout, inputs)

    @cached_property
    def _starts(self) -> list[Case]:
        if self._layout.patches.is_patch(next(self._happy.first_tries()).inputs):
            # Generators often say that a step's value is an object, or describe no step at all.
            return self._sift(self._happy.first_tries(), _MOST_STARTS, lenient=True)
        valid = self._sift(self._happy.first_tries(), _MOST_STARTS)
        if valid and valid[0].why == next(self._happy.first_tries()).why:
            return valid
        # Overlapping `oneOf` branches often rule out the very request that the server wants.
        nearest = self._sift(self._happy.first_tries(), _MOST_STARTS, lenient=True)
        return (valid + [case for case in nearest if case not in valid])[:_MOST_STARTS]

    def _sift(self, drafts: Iterable[_Draft], count: int, lenient: bool = False) -> list[Case]:
        cases: list[Case] = []
        seen: set[int | None] = {None}
        misses = 0
        for why, inputs, changed, origin in () if self.operation.unusable else drafts:
            misses += 1
            if (mark := self._layout.fingerprint(inputs)) not in seen:
                seen.add(mark)
                validity = self._validator.check(inputs)
                if lenient or not validity.problem:
                    why += f", though {validity.problem}" if validity.problem else ""
                    labelled = validity.sure and not validity.problem
                    cases.append(self._case(Tier.HAPPY, why, inputs, changed, origin, labelled))
                    misses = 0
            if len(cases) == count or misses == _MOST_MISSES:
                break
        return cases

    def _is_plain(self, inputs: Inputs) -> bool:
        """Whether the document accounts for all of a request, and finds it valid."""
        spots = [(part, name) for part in ("query", "header") for name in getattr(inputs, part)]
        return all(it in self._layout.parameters for it in spots) and not self.violation(inputs)

    def _labelled(self, mutation: Mutation, sound_base: bool) -> Case:
        validity = self._validator.check(mutation.inputs)
        return self._case(
            Tier.MALFORMED if validity.problem else Tier.EDGE,
            mutation.why,
            mutation.inputs,
            mutation.changed,
            labelled=sound_base and validity.sure and mutation.settled,
        )


class CaseMaker:
    """`fixed` holds the (location, lower-case name) of each parameter that the user supplies."""

    def __init__(
        self,
        api: Api,
        seed: int,
        fixed: Fixed = frozenset(),
        recorded: Mapping[str, Sequence[Inputs]] | None = None,
    ) -> None:
        self._recorded = recorded or {}
        self._values = Values(Shapes(api.defs), seed)
        self._fixed = fixed
        self._operations = api.operations
        self._made: dict[str, OperationCases] = {}

    def of(self, operation: Operation) -> OperationCases:
        made = self._made.get(operation.endpoint)
        if made is None or made.operation is not operation:
            recorded = self._recorded.get(operation.endpoint, ())
            made = self._made[operation.endpoint] = OperationCases(
                operation, self._values, self._fixed, self._operations, recorded
            )
        return made
