"""Rubric's shrinker against Hypothesis's, from the same failing requests. Nothing is sent.

Hypothesis can shrink only what it drew, so it draws each failing body, as changes to a working one.
Each try would be a request, and a run allows 30. A body is shrunk once only the culprit differs.
"""

import statistics
from random import Random

import anyio
from hypothesis import HealthCheck, Phase, find, settings
from hypothesis import strategies as st

from rubric.core.case import Case, Inputs, Tier
from rubric.runs.findings.shrink import shrink
from rubric.runs.resources.draft import Draft

ALLOWED, SEEDS = 30, 25
WORKING = {"name": "desk", "note": "oak", "sku": "A-1", "count": 2, "price": 40, "tags": ["new"]}
VALUES = {str: st.text(), int: st.integers(), list: st.lists(st.text(), max_size=8)}
BODIES = st.fixed_dictionaries({k: st.just(v) | VALUES[type(v)] for k, v in WORKING.items()})
FAULTS = {
    "a number past 32 bits": lambda body: body["price"] >= 2**31,
    "a negative number": lambda body: body["count"] < 0,
    "text that is not ASCII": lambda body: not body["note"].isascii(),
    "a list of over three items": lambda body: len(body["tags"]) > 3,
}
SETTINGS = settings(
    max_examples=5000,
    database=None,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)


def by_hypothesis(fails, seed):
    """The first failing body, and every body that was tried after it."""
    tried = []

    def record(body):
        if tried or fails(body):
            tried.append(body)
        return fails(body)

    find(BODIES, record, settings=SETTINGS, random=Random(seed))
    return tried[0], tried[1:]


def by_rubric(fails, first):
    def draft(body):
        return Draft(None, Case("POST /desks", Tier.EDGE, "", Inputs(body=body)))

    async def still_fails(smaller):
        tried.append(smaller.inputs.body)
        return fails(smaller.inputs.body)

    tried = []
    anyio.run(shrink, draft(first), draft(WORKING), still_fails, lambda *_: True, 10_000)
    return tried


def is_shrunk(fails, bodies):
    return any(fails(it) and sum(it[k] != WORKING[k] for k in WORKING) == 1 for it in bodies)


def main():
    print(f"| Shrinker | Median tries to its end | Only the culprit differs within {ALLOWED} |")
    print("|---|--:|--:|")
    results = {"Rubric": [], "Hypothesis": []}
    for fails in FAULTS.values():
        for seed in range(SEEDS):
            first, theirs = by_hypothesis(fails, seed)
            for name, tried in (("Rubric", by_rubric(fails, first)), ("Hypothesis", theirs)):
                results[name].append((len(tried), is_shrunk(fails, [first, *tried[:ALLOWED]])))
    for name, runs in results.items():
        tries, shrunk = zip(*runs, strict=True)
        print(f"| {name} | {statistics.median(tries):g} | {sum(shrunk)} of {len(runs)} |")


if __name__ == "__main__":
    main()
