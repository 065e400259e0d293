"""Check the labels of generated cases against two validators that Rubric does not label with.

    python benchmarks/labels FOLDER [--seed N] [--verbose]

FOLDER holds OpenAPI documents; one that is spread over files is a subfolder with an `openapi.*`
or `swagger.*` file somewhere in it. Both validators are given the bytes, never Rubric's values.

- `jsonschema` judges each JSON body against the normalised schema. Any disagreement is exit 1.
- openapi-core judges whole OpenAPI 3 requests against the document as it was written.
"""

import argparse
import logging
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bodies import body_fault
from causes import cause

from rubric.core.case import Case, Tier
from rubric.core.exchange import Exchange
from rubric.fuzzer.cases import CaseMaker, OperationCases
from rubric.fuzzer.spec.document import read_file
from rubric.fuzzer.spec.opinion import Dispute, opinions
from rubric.fuzzer.wire import encode

SUFFIXES = (".json", ".yaml", ".yml")
BEYOND_THE_TIERS = 60  # systematic cases for each operation, and as many hostile ones
COLUMNS = ("Operations", "With a happy case", "JSON bodies", "Disputed", "Requests", "Disputed ")


def documents(folder: Path) -> Iterator[tuple[str, Path]]:
    for entry in sorted(folder.iterdir()):
        roots = sorted(it for it in entry.rglob("*") if it.stem in ("openapi", "swagger"))
        if roots or entry.suffix in SUFFIXES:
            yield entry.name, roots[0] if roots else entry


def further(cases: OperationCases) -> Iterator[Case]:
    for base in cases.starts()[:1]:
        yield from islice(cases.changes(base), BEYOND_THE_TIERS)
        yield from islice(cases.hostile(base), BEYOND_THE_TIERS)


def check(path: Path, seed: int, notes: Counter[str], verbose: bool) -> Counter[str]:
    document = read_file(path)
    api = document.api
    maker, counts = CaseMaker(api, seed), Counter[str]()
    whole: list[tuple[Case, Dispute]] = []

    def dispute(column: str, note: str, case: Case, fault: str) -> None:
        counts[column] += 1
        notes[note] += 1
        if verbose:
            print(
                note, path.name, case.endpoint, case.why, ascii(fault), sep=" | ", file=sys.stderr
            )

    for operation in api.operations:
        cases = maker.of(operation)
        tiers = [case for tier in Tier for case in cases.tier(tier)]
        happy = any(case.tier is Tier.HAPPY and case.labelled for case in tiers)
        counts.update({"Operations": 1, "With a happy case": happy})
        if not happy:
            reason = operation.unusable or (tiers[0].why if tiers else "nothing can be sent")
            notes[f"no happy case for {operation.endpoint} in {path.name}: {reason}"] += 1
        seen = set()
        for number, case in enumerate([*tiers, *further(cases)]):
            request = encode(replace(operation, base_path=""), case.inputs)
            if not case.labelled or request in seen:
                continue
            seen.add(request)
            malformed = case.tier is Tier.MALFORMED
            if (fault := body_fault(operation, request)) is not None:
                counts["JSON bodies"] += 1
                if bool(fault) != (malformed and case.changed[:1] in ((), ("body",))):
                    dispute("Disputed", "jsonschema disagrees", case, fault)
            if document.dialect != "2.0" and number < len(tiers):
                whole.append((case, Dispute(operation, Exchange(request), "request")))
    given = opinions(document, [asked for _, asked in whole], seconds=3600)
    for (case, asked), opinion in zip(whole, given, strict=True):
        counts["Requests"] += 1
        if bool(opinion.reason) != (case.tier is Tier.MALFORMED):
            why = cause(asked.operation, case, asked.exchange.request, opinion.reason)
            dispute("Disputed ", f"openapi-core: {why}", case, opinion.reason)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="print each disputed case")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    started, total, notes = time.process_time(), Counter[str](), Counter[str]()
    print(f"| Document | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, path in documents(arguments.folder):
        counts = check(path, arguments.seed, notes, arguments.verbose)
        total += counts
        print(f"| {name} | {' | '.join(f'{counts[it]:,}' for it in COLUMNS)} |", flush=True)
    print(f"| All | {' | '.join(f'{total[it]:,}' for it in COLUMNS)} |\n")
    for note, count in sorted(notes.items()):
        print(f"- {note} ({count:,})")
    print(f"\n{time.process_time() - started:.0f} CPU-seconds")
    return int(bool(total["Disputed"]))


if __name__ == "__main__":
    sys.exit(main())
