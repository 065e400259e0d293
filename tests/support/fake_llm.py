"""A loopback server that answers as Groq, OpenAI and Anthropic do, errors included.

    with fake_llm({"cause": "...", "fix": "..."}) as server:
        llm = open_llm(server.options("groq"), Redactor())    # or server.env("groq") for a command

Each answer is a dict or string (the model's text), a `Fault`, a `Raw`, or a function from the
`Call` to one of those. The last answer repeats.
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rubric.core.options import LlmOptions

PROVIDERS = ("groq", "openai", "anthropic")
KEY = "provider-key-0123456789"
PROMPT_TOKENS, COMPLETION_TOKENS = 300, 100
_PATHS = {
    "/openai/v1/chat/completions": "groq",
    "/v1/chat/completions": "openai",
    "/v1/messages": "anthropic",
}


class Fault(Enum):
    RATE_LIMIT = auto()
    RETIRED = auto()
    BAD_KEY = auto()
    OVERLOADED = auto()
    CUT_OFF = auto()
    REFUSAL = auto()
    HANG = auto()


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    provider: str
    headers: dict
    raw: str

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def schema(self):
        if self.provider == "anthropic":
            return self.body["output_config"]["format"]["schema"]
        return self.body["response_format"]["json_schema"]["schema"]


def error(provider, status, message, code="invalid_request_error", headers=None):
    if provider == "anthropic":
        body = {"type": "error", "error": {"type": code, "message": message}}
    else:
        body = {"error": {"message": message, "type": "invalid_request_error", "code": code}}
    return Raw(status, body, headers or {})


def completion(provider, text, stop=None, refusal=None):
    if provider == "anthropic":
        body = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": text}] if text else [],
            "stop_reason": stop or "end_turn",
            "usage": {"input_tokens": PROMPT_TOKENS, "output_tokens": COMPLETION_TOKENS},
        }
    else:
        message = {"role": "assistant", "content": text, "refusal": refusal}
        body = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": stop or "stop"}],
            "usage": {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS},
        }
    return Raw(200, body)


def _fault(provider, fault):
    claude = provider == "anthropic"
    if fault is Fault.RATE_LIMIT:
        code = "rate_limit_error" if claude else "rate_limit_exceeded"
        return error(provider, 429, "Rate limit reached.", code, {"retry-after": "0"})
    if fault is Fault.RETIRED:
        code = "not_found_error" if claude else "model_not_found"
        return error(provider, 404, "The model does not exist.", code)
    if fault is Fault.BAD_KEY:
        code = "authentication_error" if claude else "invalid_api_key"
        return error(provider, 401, f"Incorrect API key provided: {KEY}", code)
    if fault is Fault.OVERLOADED:
        status, code = (529, "overloaded_error") if claude else (503, "server_error")
        return error(provider, status, "Overloaded", code, {"retry-after": "0"})
    if fault is Fault.CUT_OFF and provider == "groq":
        return error(provider, 400, "Failed to generate JSON.", "json_validate_failed")
    if fault is Fault.CUT_OFF:
        return completion(provider, '{"cause": "The ser', "max_tokens" if claude else "length")
    if provider == "groq":  # has no field for a refusal
        return completion(provider, "I cannot help with that.")
    if claude:
        return completion(provider, "", "refusal")
    return completion(provider, None, refusal="I cannot help with that.")


class FakeLlm(ThreadingHTTPServer):
    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers = list(answers)
        self.calls = []
        self.closing = threading.Event()
        self.lock = threading.Lock()

    def base_url(self, provider):
        return f"http://127.0.0.1:{self.server_port}" + ("/v1" if provider == "openai" else "")

    def options(self, provider="openai", **more):
        fields = {"base_url": self.base_url(provider), "api_key": KEY, **more}
        return LlmOptions(provider=provider, **fields)

    def env(self, provider="openai"):
        prefix = provider.upper()
        return {
            "LLM_PROVIDER": provider,
            f"{prefix}_API_KEY": KEY,
            f"{prefix}_BASE_URL": self.base_url(provider),
        }

    @property
    def received(self):
        """Every request body, as it arrived and as it decodes."""
        return "\n".join(f"{call.raw}\n{call.system}\n{call.user}" for call in self.calls)

    def respond(self, call):
        with self.lock:
            self.calls.append(call)
            answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer(call) if callable(answer) else answer
        if answer is Fault.HANG:
            self.closing.wait()
            return Raw(503, "")
        if isinstance(answer, Fault):
            return _fault(call.provider, answer)
        if isinstance(answer, Raw):
            return answer
        return completion(call.provider, answer if isinstance(answer, str) else json.dumps(answer))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = Raw(404, "no such path")
        if self.path in _PATHS:
            raw = self.server.respond(Call(_PATHS[self.path], headers, text))
        is_text = isinstance(raw.body, str)
        body = (raw.body if is_text else json.dumps(raw.body)).encode()
        with suppress(ConnectionError):
            self.send_response(raw.status)
            self.send_header("content-type", "text/html" if is_text else "application/json")
            self.send_header("content-length", str(len(body)))
            for name, value in raw.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def fake_llm(*answers):
    with FakeLlm(answers) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
