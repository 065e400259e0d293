"""Why a model gave no usable answer."""

from ..core.errors import RubricError


class LlmError(RubricError):
    """No usable answer. A load or fuzz run goes on without it; a judge reports an error."""


class BadAnswer(LlmError):
    """This question failed, and the next may not: refused, cut off, too long or nonsense."""


class OutOfRoom(BadAnswer):
    """The model's thinking used up the token limit before it had answered."""


class OverBudget(LlmError):
    """The question does not fit in what is left of the token budget."""


class TooLong(OverBudget):
    """A long question does not fit, where a shorter one might. It is never cut to size."""


class Rejected(Exception):
    """Any SDK's error, in one form. `status` is 0 when no HTTP answer came."""

    def __init__(self, status: int, message: str, code: str = "", retry_after: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.code = code
        self.retry_after = retry_after
