"""Retries with bounded waits, and a provider's failure in words."""

import anyio

from .errors import BadAnswer, LlmError, OutOfRoom, Rejected
from .providers import Prompt, Provider, Reply

ATTEMPTS = 3
MAX_WAIT_SECONDS = 30.0  # over all the retries of one question
FIRST_WAIT_SECONDS = 0.5
_PASSING = {0, 408, 409, 429, 498, 500, 502, 503, 504, 529}


async def complete(provider: Provider, question: Prompt, timeout: float) -> Reply:
    """Raises BadAnswer when this question failed, and LlmError when the next would too."""
    await provider.load()
    waited = 0.0
    attempt = 0
    while True:
        attempt += 1
        try:
            with anyio.fail_after(timeout):
                return await provider.complete(question)
        except TimeoutError:
            raise LlmError(
                f"it gave no answer in {timeout:g} s", "Raise LLM_TIMEOUT for a slow model."
            ) from None
        except Rejected as rejected:
            wait = _wait(rejected, attempt)
            if wait is None or waited + wait > MAX_WAIT_SECONDS:
                raise _explain(rejected, provider) from None
        waited += wait
        await anyio.sleep(wait)


def _wait(rejected: Rejected, attempt: int) -> float | None:
    """Seconds until the next attempt, or None when there is no point in one."""
    if attempt == ATTEMPTS or rejected.status not in _PASSING:
        return None
    if rejected.code == "insufficient_quota":
        return None
    if rejected.retry_after.replace(".", "", 1).isdecimal():
        return float(rejected.retry_after)
    return FIRST_WAIT_SECONDS * attempt


def _explain(rejected: Rejected, provider: Provider) -> LlmError:
    prefix, status = provider.prefix, rejected.status
    said = f"({status}: {' '.join(rejected.message.split())})"
    if rejected.code == "json_validate_failed":
        # Groq says this too when thinking has left no room for the JSON.
        return OutOfRoom(f"its answer was cut off or was not the JSON asked for {said}")
    if status == 0:
        return LlmError(
            f"{provider.url} cannot be reached ({rejected.message})",
            f"Check {prefix}_BASE_URL, and that the server is running.",
        )
    if status == 404 or rejected.code in ("model_not_found", "model_decommissioned"):
        return LlmError(
            f"the model is unknown or retired {said}",
            f"Set {prefix}_MODEL to a current model, and check {prefix}_BASE_URL.",
        )
    if status in (401, 403):
        return LlmError(f"the key was refused {said}", f"Check {prefix}_API_KEY.")
    if status in (402, 429):
        return LlmError(
            f"it is rate-limited or out of quota {said}",
            "Run again later: the answers so far are cached.",
        )
    if status in (400, 413, 422):
        return BadAnswer(f"it rejected the question {said}")
    return LlmError(f"it is down {said}", "Run again later.")
