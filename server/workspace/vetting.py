"""What a pack must pass before the server runs it for anybody. It never runs a pack's code."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ...core.errors import RubricError, StoreError
from ...core.text import counted, cut, some
from ...packs.authoring import validate
from ...packs.format.contents import code_ids, read_cases, rubric_data, run_cases
from ...packs.format.files import from_bytes
from ...packs.format.model import Pack
from ..store import stamp
from .models import VetCheck, Vetting

if TYPE_CHECKING:
    from ...rules.graders import Autograder

MOST_CASES, MOST_SECONDS = 1000, 60


def vet(
    name: str,
    digest: str,
    archive: Callable[[], bytes],
    signers: list[str],
    judge: Callable[[], "Autograder | None"],
) -> Vetting:
    try:
        pack = from_bytes(archive(), name)  # holds it to its limits, hashes and signatures
        validate(pack)
    except StoreError:
        raise
    except RubricError as error:
        checks, version = [_check("contents", False, error.message)], ""
    else:
        checks, version = list(_checks(name, pack, signers, judge)), pack.manifest.version
    passed = all(it.passed for it in checks)
    return Vetting(digest=digest, passed=passed, checks=checks, version=version, at=stamp())


def _checks(
    name: str, pack: Pack, signers: list[str], judge: Callable[[], "Autograder | None"]
) -> Iterator[VetCheck]:
    is_named = pack.manifest.name == name  # or it would be pulled and pinned as another pack
    stated = f"its pack.yaml names it {pack.manifest.name}"
    yield _check("contents", is_named, "whole, valid and within the limits" if is_named else stated)

    signed = f"signed by {some([it[:16] for it in pack.signatures], 3)}"
    signed = signed if pack.signatures else "not signed"
    is_trusted = not signers or not pack.signatures.keys().isdisjoint(signers)
    needs = "" if is_trusted else ", and one of the organisation's signers must sign it"
    yield _check("signature", is_trusted, signed + needs)

    code = code_ids(rubric_data(pack))
    yield _check("no code", not code, f"{some(code, 5)} would run code" if code else "it has none")
    yield _check("tests", False, "not run, as it has code") if code else _tests(pack, judge)


def _tests(pack: Pack, judge: Callable[[], "Autograder | None"]) -> VetCheck:
    count, ends = len(read_cases(pack)), time.monotonic() + MOST_SECONDS
    if not 0 < count <= MOST_CASES:
        return _check("tests", False, f"it has {count:,} cases, and needs 1 to {MOST_CASES:,}")
    problems = []
    try:
        for result in run_cases(pack, False, judge()):
            problems += [f"{result.place}: {result.problem}"] if result.problem else []
            if time.monotonic() > ends:
                return _check("tests", False, f"they took more than {MOST_SECONDS} s")
    except RubricError as error:
        problems.append(error.message)
    return _check("tests", not problems, some(problems, 3) or f"{counted(count, 'case')} passed")


def _check(name: str, passed: bool, detail: str) -> VetCheck:
    return VetCheck(
        name=name, passed=passed, detail=cut(detail, 1000).encode(errors="replace").decode()
    )
