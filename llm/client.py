"""The one exit to an LLM. Whatever a caller passes is redacted here."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from typing import Generic

from ..core.errors import UsageError
from ..core.options import LlmOptions
from ..core.redaction import Redactor
from ..core.run import LlmUsage
from . import patience
from .budget import TokenBudget, estimate
from .cache import Cache
from .chat import Groq, OpenAi
from .errors import BadAnswer, LlmError, OverBudget
from .messages import Anthropic
from .providers import Provider, Question, Reply
from .shapes import Model, read_answer, strict_schema

PROVIDERS: dict[str, type[Provider]] = {kind.name: kind for kind in (Groq, OpenAi, Anthropic)}
DEFAULT_BUDGET = 20_000
ANSWER_TOKENS = 1500  # Groq counts the limit, used or not, against its tokens a minute
BAD_ANSWERS_IN_A_ROW = 3
LONGEST_DUMMY_KEY = 10  # a local server takes any word as its key, and "test" is no secret


@dataclass(frozen=True)
class Answer(Generic[Model]):
    """The tokens are what the answer cost when it was first given, even if it is now cached."""

    value: Model
    prompt_tokens: int
    completion_tokens: int


def open_llm(
    options: LlmOptions, redactor: Redactor, default_budget: int = DEFAULT_BUDGET
) -> "Llm | None":
    """The configured LLM, or None. Sends nothing and needs no closing. Raises UsageError."""
    if options.provider == "none":
        return None
    if options.provider not in PROVIDERS:
        raise UsageError(
            f"There is no LLM provider named {options.provider!r}.",
            f"Use {', '.join(PROVIDERS)} or none. For Ollama or llama.cpp, use openai and set "
            "OPENAI_BASE_URL.",
        )
    budget = default_budget if options.token_budget is None else options.token_budget
    return Llm(PROVIDERS[options.provider](options), redactor, budget, options)


class Llm:
    """Asks until the provider fails; after that only the cache answers."""

    def __init__(
        self, provider: Provider, redactor: Redactor, budget: int, options: LlmOptions
    ) -> None:
        self.redactor = redactor
        if len(provider.key) > LONGEST_DUMMY_KEY:
            redactor.add(provider.key)
        self._provider = provider
        self._budget = TokenBudget(budget)
        self._cache = Cache(options.cache_dir)
        self._timeout = options.timeout
        self._counts: Counter[str] = Counter()
        self._bad_answers = 0
        self._first_problem: LlmError | None = None
        self._stopped: LlmError | None = None

    @property
    def warnings(self) -> list[str]:
        """At most one: what stopped the LLM, or else the first thing that went wrong."""
        problem = self._stopped or self._first_problem
        return [f"{problem.message} {problem.hint}".strip()] if problem else []

    def usage(self) -> LlmUsage:
        return LlmUsage(provider=self._provider.name, model=self._provider.model, **self._counts)

    def count_proposal(self, *, accepted: bool) -> None:
        self._counts.update(proposed=1, accepted=int(accepted))

    def warn(self, problem: LlmError) -> LlmError:
        """Keeps `problem` for the run's one warning, and returns it as a whole sentence."""
        reason = self.redactor.excerpt(problem.message, 300)
        who = f"{self._provider.name}, {self._provider.model}"
        worded = type(problem)(f"The LLM ({who}) could not help: {reason}.", problem.hint)
        self._first_problem = self._first_problem or worded
        return worded

    async def ask(self, system: str, user: str, model: type[Model]) -> Model:
        """The answer as an instance of `model`. Raises LlmError."""
        return (await self.answer(system, user, model)).value

    async def answer(
        self, system: str, user: str, model: type[Model], *, key: str = "", share: float = 1.0
    ) -> Answer[Model]:
        """`ask`, with its cost.

        `key` stands for `user` in the cache, where that holds values which differ in each run.
        `share` is how much of the budget may be gone after this question.
        """
        question = Question(
            self._outgoing(system), self._outgoing(user), strict_schema(model), ANSWER_TOKENS
        )
        provider = self._provider
        entry = [
            provider.url,
            provider.model,
            question.system,
            question.schema,
            key or question.user,
        ]
        try:
            async with self._budget.reserve(_size(question), ANSWER_TOKENS, share) as allowed:
                reply = self._recall(entry) or await self._fetch(
                    replace(question, max_tokens=allowed), model, entry
                )
            value = read_answer(reply.text, model)
        except LlmError as error:
            raise self._failed(error) from None
        return Answer(value, reply.prompt_tokens, reply.completion_tokens)

    def _outgoing(self, text: str) -> str:
        # Fuzzed text holds lone surrogates, which no SDK can encode.
        return self.redactor.text(text).encode(errors="backslashreplace").decode()

    def _recall(self, entry: object) -> Reply | None:
        reply = self._cache.get(entry)
        if reply is not None:
            # Charged again, so that a second run stops where the first did, and is the same.
            self._budget.spent += reply.prompt_tokens + reply.completion_tokens
            self._counts.update(cached_calls=1)
            self._bad_answers = 0
        return reply

    async def _fetch(self, question: Question, model: type[Model], entry: object) -> Reply:
        if self._stopped:
            raise self._stopped
        self._counts.update(calls=1)
        reply = await patience.complete(self._provider, question, self._timeout)
        reply = Reply(
            reply.text,
            max(reply.prompt_tokens, 0) or _size(question),  # some servers do not count
            max(reply.completion_tokens, 0) or estimate(reply.text),
            reply.fault,
        )
        self._budget.spent += reply.prompt_tokens + reply.completion_tokens
        self._counts.update(
            prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens
        )
        if reply.fault:
            raise BadAnswer(reply.fault)
        read_answer(reply.text, model)  # only a usable answer is kept
        self._cache.put(entry, reply)
        self._bad_answers = 0
        return reply

    def _failed(self, error: LlmError) -> LlmError:
        if error is self._stopped:
            return error
        worded = self.warn(error)
        if isinstance(error, BadAnswer):
            self._bad_answers += 1
            if self._bad_answers < BAD_ANSWERS_IN_A_ROW:
                return worded
        if not isinstance(error, OverBudget):
            self._stopped = self._stopped or worded
        return worded


def _size(question: Question) -> int:
    return estimate(question.system + question.user + json.dumps(question.schema))
