"""The application: it routes, and notes each request that changes what was there before."""

import copy
import re
from collections import defaultdict

from support.tiny import TEXT, Tiny

from .shapes import Refusal, checked, schema_of


class Server(Tiny):
    def __init__(self):
        super().__init__()
        self.log = []
        self.succeeded = set()  # the endpoints that gave a 2xx
        self.culprits = defaultdict(list)  # for each old row or setting, what changed it
        self._watched = []

    def add(self, endpoint, handler, summary, body=None, status=200, keys=None, like=None, **more):
        """`keys` holds the schemas of path parameters, and `like` a typical answer."""

        def handle(call):
            try:
                answer = handler(call, checked(body, call.body)) if body else handler(call)
            except Refusal as refusal:
                return refusal.answer
            self.succeeded.add(endpoint)
            return answer

        self.route(endpoint, body, status, summary=summary, **more)(handle)
        method, path = endpoint.split()
        operation = self.document["paths"][path][method.lower()]
        for parameter in operation["parameters"]:
            if parameter["in"] == "path":
                parameter["schema"] = (keys or {}).get(parameter["name"], TEXT)
        if like is not None:
            content = {"application/json": {"schema": schema_of(like)}}
            operation["responses"][str(status)]["content"] = content
        # `/notes/archive` is matched before `/notes/{id}`.
        self._routes.sort(key=lambda route: route[1].groups)

    def now(self):
        """A clock that is the same for a seed: each request takes a second."""
        minutes, seconds = divmod(len(self.log), 60)
        return f"2030-01-01T{minutes // 60 % 24:02}:{minutes % 60:02}:{seconds:02}Z"

    def watch(self, label, live):
        self._watched.append((label, live, copy.deepcopy(live), copy.deepcopy(live)))

    def differences(self):
        """Each old row or setting that now differs, with what it was and what it is."""
        return {
            f"{label} {key}": (old, live.get(key))
            for label, live, before, _ in self._watched
            for key, old in before.items()
            if live.get(key) != old
        }

    async def __call__(self, scope, receive, send):
        if scope["type"] == "lifespan":
            for step in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{step}.complete"})
        await super().__call__(scope, receive, send)

    async def _answer(self, scope, data):
        answer = await super()._answer(scope, data)
        target = f"{scope['path']}?{scope['query_string'].decode()}".removesuffix("?")
        sent = f"{scope['method']} {target[:120]} {data[:240].decode(errors='replace')}"
        self.log.append(re.sub(r"[^ -~]", "?", f"{sent.strip()} -> {answer[0]}"))
        for label, live, _, last in self._watched:
            for key in [key for key, was in last.items() if live.get(key) != was]:
                last[key] = copy.deepcopy(live.get(key))
                self.culprits[f"{label} {key}"].append(self.log[-1])
        return answer
