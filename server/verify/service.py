"""What the verify API and its pages share: the packs, the keys, the audit log and a judge."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from ...core.errors import RubricError, UsageError
from ...core.options import LlmOptions
from ...core.redaction import Redactor
from ...packs.find import BUILT_IN, find_pack, find_pulled
from ...packs.format import SHIPPED
from ...packs.format.contents import code_ids, gate_of, ids_of, rubric_data
from ...packs.format.model import Pack
from ...packs.lock import read_lock
from ...rules.gate import Gate
from ...rules.packs.refund import REFUND_GATE
from ...storage.database import Database
from .store import AuditLog, Keys

if TYPE_CHECKING:
    from ...rules.graders import Autograder


class Service:
    def __init__(
        self,
        store: Database,
        gates: Mapping[str, Gate],
        *,
        llm: LlmOptions | None = None,
        store_outputs: bool = False,
        pages_need_key: bool = False,
    ) -> None:
        self.keys = Keys(store)
        self.audit = AuditLog(store)
        self.gates = gates
        self.store_outputs = store_outputs
        self.pages_need_key = pages_need_key
        # A cached answer quotes the output, which is stored only when the operator asks.
        self._llm = llm and replace(llm, cache_dir=None)

    def judge(self) -> "Autograder | None":
        """A new one for each call: it has its own token budget, and an outage does not stick."""
        if self._llm is None or self._llm.provider == "none":
            return None
        from ...llm import open_llm
        from ...runs.assist.grader import judge_for

        return judge_for(open_llm(self._llm, Redactor(())))


def _service(request: Request) -> Service:
    service: Service = request.app.state.verify
    return service


Served = Annotated[Service, Depends(_service)]


@dataclass
class Catalog:
    """The packs on offer. They are loaded once, so a caller's `pack_id` is never a path."""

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


def load_catalog(named: Iterable[str] = ()) -> Catalog:
    """The built-in, the `named` and the locked packs. A bad lock must not stop the dashboard."""
    catalog = Catalog({REFUND_GATE.name: REFUND_GATE})
    for name in dict.fromkeys([*SHIPPED, *(it for it in named if it not in BUILT_IN)]):
        catalog.add(find_pack(name))
    try:
        locked = {pin.name for pin in read_lock().values()}
    except RubricError as error:
        catalog.warnings.append(f"No pulled pack is served. {error.message} {error.hint}")
        return catalog
    for name in sorted(locked - catalog.gates.keys()):
        try:
            catalog.add(find_pulled(name))
        except RubricError as error:
            catalog.warnings.append(f"{name} is not served. {error.message} {error.hint}")
    return catalog
