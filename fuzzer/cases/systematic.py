"""Edge and malformed cases, each one change away from a valid request."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, tee

from ...core.case import ABSENT, Case, Inputs, Tier, spot_name
from ...core.operation import Json
from ..wire.damage import DAMAGES
from .edges import edges
from .faults import faults
from .layout import BODY, Layout
from .odd_values import would_stall
from .order import interleave
from .sites import Site, Sites
from .validator import RequestValidator, Validity


class Systematic:
    """The cases around one base. No two of them travel as the same bytes."""

    def __init__(self, layout: Layout, validator: RequestValidator, base: Inputs) -> None:
        self._layout = layout
        self._validator = validator
        self._base = base
        self._start = validator.check(base)
        self._seen = {None, layout.fingerprint(base)}
        for_edges, for_faults = tee(Sites(layout).all(base, self._is_sound))
        self._sites = {Tier.EDGE: for_edges, Tier.MALFORMED: for_faults}

    def cases(self, tier: Tier) -> Iterator[Case]:
        streams = (self._at(site, tier, turn) for turn, site in enumerate(self._sites[tier]))
        return interleave(chain([self._damaged()] if tier is Tier.MALFORMED else [], streams))

    def _is_sound(self, site: Site) -> bool:
        """An optional part may clash with the base, and then no change to it is the only fault."""
        return (
            not site.added
            or bool(self._start.problem)
            or not self._validator.check(site.inputs).problem
        )

    def _at(self, site: Site, tier: Tier, turn: int) -> Iterator[Case]:
        for words, value in (edges if tier is Tier.EDGE else faults)(self._layout, site, turn):
            if tier is Tier.EDGE and would_stall(site.spot, value):
                continue
            inputs = site.inputs.with_value(site.spot, value)
            validity = self._validity(site, value, inputs)
            settled = (
                validity.sure or (not self._start.sure and tier is Tier.EDGE) or self._start.problem
            )
            if (
                settled
                and bool(validity.problem) == (tier is Tier.MALFORMED)
                and self._is_new(inputs)
            ):
                why = f"{spot_name(site.spot)} {words}"
                endpoint = self._layout.operation.endpoint
                yield Case(endpoint, tier, why, inputs, site.spot, labelled=validity.sure)

    def _validity(self, site: Site, value: Json, inputs: Inputs) -> Validity:
        if not self._start.problem:
            return self._validator.check(inputs)
        # The base already breaks the schema, so only the changed value can be validated.
        if value is ABSENT:
            fits = not self._layout.required(site.inputs, site.spot)
        else:
            fits = self._layout.shapes.accepts(site.schema, value)
        return Validity(None if fits else "invalid", sure=False)

    def _damaged(self) -> Iterator[Case]:
        if self._base.body is ABSENT:
            return
        kind = self._layout.body_kind(self._base)
        for name, damage in DAMAGES.items():
            inputs = replace(self._base, damage=name)
            if damage.invalid and kind in damage.kinds and self._is_new(inputs):
                sure = self._validator.check(inputs).sure and not self._start.problem
                endpoint = self._layout.operation.endpoint
                yield Case(endpoint, Tier.MALFORMED, damage.why, inputs, BODY, labelled=sure)

    def _is_new(self, inputs: Inputs) -> bool:
        mark = self._layout.fingerprint(inputs)
        new = mark not in self._seen
        self._seen.add(mark)
        return new
