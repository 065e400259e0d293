"""Runs the given files in one namespace, and keeps what each prints beside it."""

import ast
import asyncio
import inspect
import sys
from contextlib import redirect_stdout
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path.cwd()))
    namespace = {"__name__": "__main__"}
    for sample in map(Path, sys.argv[1:]):
        source = sample.read_text(encoding="utf-8")
        code = compile(source, sample, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        with sample.with_suffix(".out").open("w", encoding="utf-8") as out, redirect_stdout(out):
            if inspect.iscoroutine(result := eval(code, namespace)):
                asyncio.run(result)
