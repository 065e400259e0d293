"""What the server's routes share: the packs, the keys, the workspace, the audit log and a judge."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from ..core.options import LlmOptions
from ..core.redaction import Redactor
from ..packs.find import BUILT_IN
from ..rules.gate import Gate
from ..storage.database import Database
from .access import Key
from .keys import Keys
from .rates import Rates
from .verify.calls import AuditLog
from .workspace.blobs import DEFAULT_FOLDER, Blobs
from .workspace.orgs import Orgs
from .workspace.packs import Packs
from .workspace.versions import Versions

if TYPE_CHECKING:
    from ..rules.graders import Autograder


class Service:
    def __init__(
        self,
        store: Database,
        gates: Mapping[str, Gate],
        *,
        llm: LlmOptions | None = None,
        store_outputs: bool = False,
        pages_need_key: bool = False,
        rate: int | None = None,
        storage: Path = DEFAULT_FOLDER,
    ) -> None:
        self.store = store
        self.orgs, self.packs, self.blobs = Orgs(store), Packs(store), Blobs(store, storage)
        self.versions = Versions(store, self.blobs)
        self.rates = Rates(rate)
        self.form_secret = secrets.token_bytes(32)
        self.keys = Keys(store)
        self.audit = AuditLog(store)
        self.gates = gates
        self._store_outputs = store_outputs
        self.pages_need_key = pages_need_key
        # A cached answer quotes the output, which is stored only when the operator asks.
        self._llm = llm and replace(llm, cache_dir=None)

    def gates_for(self, key: Key) -> dict[str, Gate]:
        """Of those outside the registry. The operator's own packs are not an organisation's."""
        names = (it for it in self.gates if key.may_use(it) and (not key.org or it in BUILT_IN))
        return {name: self.gates[name] for name in names}

    def stores_outputs(self, key: Key) -> bool:
        return self.orgs.settings(key.org).store_outputs if key.org else self._store_outputs

    def judge(self) -> "Autograder | None":
        """A new one for each call: it has its own token budget, and an outage does not stick."""
        if self._llm is None or self._llm.provider == "none":
            return None
        from ..llm import open_llm
        from ..runs.assist.grader import judge_for

        return judge_for(open_llm(self._llm, Redactor(())))


def _service(request: Request) -> Service:
    service: Service = request.app.state.verify
    return service


Served = Annotated[Service, Depends(_service)]
