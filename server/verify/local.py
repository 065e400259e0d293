"""The packs that the operator serves from this folder, beside those in the registry."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...core.errors import RubricError, UsageError
from ...packs.find import BUILT_IN, find_pack, find_pulled
from ...packs.format import SHIPPED
from ...packs.format.contents import code_ids, gate_of, ids_of, rubric_data
from ...packs.format.model import Pack
from ...packs.lock import read_lock
from ...rules.gate import Gate
from ...rules.packs.refund import REFUND_GATE


@dataclass
class LocalPacks:
    """They are loaded once, so a caller's `pack_id` is never a path."""

    gates: dict[str, Gate]
    judged: list[str] = field(default_factory=list)  # the packs that need an LLM
    warnings: list[str] = field(default_factory=list)

    def add(self, pack: Pack) -> None:
        name, rubrics = pack.manifest.name, rubric_data(pack)
        if name in self.gates:
            raise UsageError(
                f"Two packs are named {name}.", f"Rename {pack.source}, or leave it out."
            )
        if code := code_ids(rubrics):
            raise UsageError(
                f"{pack.label} runs code in {', '.join(code)}, and the verify API never does.",
                "Serve a pack without shell or python criteria.",
            )
        self.gates[name] = gate_of(pack, allow_code=False)
        if ids_of(rubrics, "llm_judge"):
            self.judged.append(name)


def load_local_packs(named: Iterable[str] = ()) -> LocalPacks:
    """The built-in, the `named` and the locked packs. A bad lock must not stop the dashboard."""
    local = LocalPacks({REFUND_GATE.name: REFUND_GATE})
    for name in dict.fromkeys([*SHIPPED, *(it for it in named if it not in BUILT_IN)]):
        local.add(find_pack(name))
    try:
        locked = {pin.name for pin in read_lock().values()}
    except RubricError as error:
        local.warnings.append(f"No pulled pack is served. {error.message} {error.hint}")
        return local
    for name in sorted(locked - local.gates.keys()):
        try:
            local.add(find_pulled(name))
        except RubricError as error:
            local.warnings.append(f"{name} is not served. {error.message} {error.hint}")
    return local
