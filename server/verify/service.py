"""What the verify API and its pages share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from ...core.options import LlmOptions
from ...core.redaction import Redactor
from ...rules.gate import Gate
from ...storage.database import Database
from .audit import AuditLog
from .keys import Keys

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
