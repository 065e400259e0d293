"""The one exit to an LLM. Whatever a caller passes is redacted here."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from ..core.errors import UsageError
from ..core.markers import ProseHiddenError, mark
from ..core.operation import Json
from ..core.options import LlmOptions
from ..core.redaction import Redactor
from ..core.run import LlmUsage
from . import retry
from .budget import TokenBudget, estimate
from .errors import BadAnswer, LlmError, OutOfRoom, OverBudget, TooLong
from .providers import CUT_OFF, Anthropic, Groq, OpenAi, Prompt, Provider, Reply

PROVIDERS: dict[str, type[Provider]] = {kind.name: kind for kind in (Groq, OpenAi, Anthropic)}
DEFAULT_BUDGET = 20_000
THINKING_FACTOR = 4  # how much more room a model gets, once its thinking has used up the limit
BAD_ANSWERS_IN_A_ROW = 3
LONGEST_DUMMY_KEY = 10  # a local server takes any word as its key, and "test" is no secret
CACHE_FORMAT = "v1"  # a folder for each format, so that no version reads or overwrites another's
_REPLY = TypeAdapter(Reply)
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Completion(Generic[Model]):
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
        self._answer_tokens = provider.answer_tokens
        self._own_budget = options.token_budget is not None
        self._spent = False
        self._bad_answers = 0
        self._first_problem: LlmError | None = None
        self._stopped: LlmError | None = None

    @property
    def warnings(self) -> list[str]:
        """At most one: what stopped the LLM, or else the first thing that went wrong."""
        problem = self._stopped or self._first_problem
        return [f"{problem.message} {problem.hint}".strip()] if problem else []

    @property
    def exhausted(self) -> bool:
        """Whether a question now fails whatever it holds: the provider or the budget is gone."""
        return self._stopped is not None or self._spent

    def add_to_default_budget(self, tokens: int) -> None:
        """A budget that the user has set stays as it is."""
        if not self._own_budget:
            self._budget.limit += tokens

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

    async def ask(self, system: str, user: str, model: type[Model], *, known: Json = None) -> Model:
        """The answer as an instance of `model`. Raises LlmError."""
        return (await self.answer(system, user, model, known=known)).value

    async def answer(
        self,
        system: str,
        user: str,
        model: type[Model],
        *,
        key: str = "",
        share: float = 1.0,
        known: Json = None,
    ) -> Completion[Model]:
        """`ask`, with its cost.

        `key` stands for `user` in the cache, where that holds values which differ in each run.
        `share` is how much of the budget may be gone after this question.
        `known` is data whose secrets are hidden by their value too, as a server may quote them.
        """
        if estimate(user) > self._budget.limit:  # before redaction spends seconds on it
            raise self._failed(self._budget.too_long(estimate(user)))
        redactor = self.redactor if known is None else self.redactor.knowing(known)
        try:
            system, user = map(_encodable, mark(system, user, redactor))
        except ProseHiddenError as error:
            raise self.warn(LlmError(error.message)) from None
        question = Prompt(system, user, strict_schema(model), self._answer_tokens)
        entry = [self._provider.url, self._provider.model, system, question.schema, key or user]
        try:
            reply = await self._reply(question, model, entry, share)
            value = read_answer(reply.text, model)
        except LlmError as error:
            if isinstance(error, OverBudget) and not isinstance(error, TooLong) and share == 1:
                self._spent = True
            raise self._failed(error) from None
        return Completion(value, reply.prompt_tokens, reply.completion_tokens)

    async def _reply(
        self, question: Prompt, model: type[Model], entry: object, share: float
    ) -> Reply:
        size, limit = _size(question), question.max_tokens
        roomier = self._provider.answer_tokens * THINKING_FACTOR
        tries: list[Reply] = []
        async with self._budget.reserve(size, limit, share) as allowed:
            try:
                asked = replace(question, max_tokens=allowed)
                return self._recall(entry) or await self._fetch(asked, model, entry, tries)
            except OutOfRoom:
                if allowed < limit:
                    raise self._budget.no_room(size, share) from None
                if limit == roomier:
                    raise
        async with self._budget.reserve(size, roomier, share) as allowed:
            reply = await self._fetch(replace(question, max_tokens=allowed), model, entry, tries)
        self._answer_tokens = roomier  # or each question would be paid for twice
        return reply

    def _recall(self, entry: object) -> Reply | None:
        reply = self._cache.get(entry)
        if reply is not None:
            # Charged again, so that a second run stops where the first did, and is the same.
            self._budget.spent += reply.prompt_tokens + reply.completion_tokens
            self._counts.update(cached_calls=1)
            self._bad_answers = 0
        return reply

    async def _fetch(
        self, question: Prompt, model: type[Model], entry: object, tries: list[Reply]
    ) -> Reply:
        """`tries` gathers the replies to this question. The usable one bears the cost of all."""
        if self._stopped:
            raise self._stopped
        self._counts.update(calls=1)
        reply = await retry.complete(self._provider, question, self._timeout)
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
        tries.append(reply)
        # A model that filled the limit with its answer is rambling, and would only go on.
        said = estimate(without_thinking(reply.text))
        if reply.fault == CUT_OFF and said < question.max_tokens / 2:
            raise OutOfRoom(reply.fault)
        if reply.fault:
            raise BadAnswer(reply.fault)
        read_answer(reply.text, model)  # only a usable answer is kept
        reply = Reply(
            reply.text,
            sum(it.prompt_tokens for it in tries),
            sum(it.completion_tokens for it in tries),
        )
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


def _encodable(text: str) -> str:
    """Fuzzed text holds lone surrogates, which no SDK can encode."""
    return text.encode(errors="backslashreplace").decode()


def _size(question: Prompt) -> int:
    return estimate(question.system + question.user + json.dumps(question.schema))


class Cache:
    """Answers on disk, one file each, named by a hash of the question. Questions are not stored.

    A damaged entry is a miss, and a folder that cannot be written is no cache.
    """

    def __init__(self, folder: str | None) -> None:
        self._folder = Path(folder).expanduser() / CACHE_FORMAT if folder else None

    def get(self, key: Json) -> Reply | None:
        if self._folder is not None:
            with contextlib.suppress(OSError, ValidationError):
                return _REPLY.validate_json((self._folder / _file_name(key)).read_bytes())
        return None

    def put(self, key: Json, reply: Reply) -> None:
        if self._folder is None:
            return
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / ".gitignore").write_text("*\n")
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(_REPLY.dump_json(reply))
            os.replace(file.name, self._folder / _file_name(key))


def _file_name(key: Json) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest() + ".json"


def strict_schema(model: type[BaseModel]) -> dict[str, Any]:
    """The model's schema as strict modes want it: every field required, every object closed."""
    return _closed(model.model_json_schema())


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    closed = {key: value for key, value in schema.items() if key not in ("title", "default")}
    for key in closed.keys() & {"properties", "$defs"}:
        closed[key] = {name: _closed(child) for name, child in closed[key].items()}
    if "anyOf" in closed:
        closed["anyOf"] = [_closed(child) for child in closed["anyOf"]]
    if "items" in closed:
        closed["items"] = _closed(closed["items"])
    if "properties" in closed:
        closed |= {"required": list(closed["properties"]), "additionalProperties": False}
    return closed


def without_thinking(text: str) -> str:
    """Thinking that never ends leaves nothing: a draft inside it is no answer."""
    if not text.lstrip().startswith("<think>"):
        return text
    _, closed, answer = text.rpartition("</think>")
    return answer if closed else ""


def read_answer(text: str, model: type[Model]) -> Model:
    """Models that are not held to a schema think aloud first, or wrap the JSON in a code fence."""
    text = without_thinking(text)
    try:
        return model.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        detail = f" ({where}: {first['msg']})" if where else ""
        raise BadAnswer(f"its answer is not the JSON asked for{detail}") from None
