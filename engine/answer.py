"""A small, plain answer as a user's rules read it: what no rule asks for is never worked out."""

from typing import TYPE_CHECKING

from ..core.exchange import Exchange, Request
from .head import Head

if TYPE_CHECKING:
    from .slot import Slot


class Answer:
    """Good only until its slot sends again."""

    __slots__ = ("_head", "_now", "_slot", "body", "cut", "status")

    def __init__(self, slot: "Slot", head: Head, body: bytes, now: float) -> None:
        self._slot, self._head, self._now = slot, head, now
        self.status, self.body, self.cut = head.status, body, False

    @property
    def request(self) -> Request:
        return self._slot.request()

    @property
    def headers(self) -> dict[str, str]:
        return self._head.headers()

    @property
    def latency_ms(self) -> float:
        return (self._now - (self._slot.due or self._slot.channel.sent)) * 1000

    def whole(self) -> Exchange:
        slot = self._slot
        return slot.channel.exchange(
            self.request, self._head, self.body, False, self._now, slot.due
        )
