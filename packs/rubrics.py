"""The rubrics that `--rules` names, from files or packs."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..core.options import Options
from ..core.text import some
from ..rules.files import read_rubric
from ..rules.hook_file import load_hooks
from ..rules.responses import ResponseRules
from .format import ABOUT, SUFFIXES


def load_rules(
    options: Options, endpoints: Iterable[str], origin: str = ""
) -> tuple[tuple[Mapping[str, Any], ...], list[str]]:
    """The rubrics as plain data for a plan, and warnings. Raises UsageError for a mistake."""
    data = tuple(rubric for name in dict.fromkeys(options.rules) for rubric in read_rubrics(name))
    if (hooks := options.transport.hooks) and load_hooks(hooks).of_kind("check"):
        data += ({"source": hooks.path, "hooks": hooks, "origin": origin},)
    known = list(endpoints)
    warnings = [
        f"Rule {rule.id} of {rubric.name} matches no endpoint: its pattern {rule.endpoint} is "
        "searched in names such as " + known[0] + "."
        for rubric in ResponseRules(data, allow_code=options.allow_code).rubrics
        for rule in rubric.rules
        if known and not any(map(rule.covers, known))
    ]
    judged = judged_criteria(data)
    if judged and options.llm.provider == "none":
        warnings.append(
            f"No LLM is configured to judge {some(judged, 3)}, and what is not judged does not "
            "pass. Set LLM_PROVIDER and its key."
        )
    return data, warnings


def read_rubrics(name: str) -> list[dict[str, Any]]:
    """What one `--rules` names."""
    if not _is_pack(name):
        return [read_rubric(name)]
    from .find import find_pack
    from .format.contents import rubric_data

    return rubric_data(find_pack(name))


def _is_pack(name: str) -> bool:
    """False for what can only be meant as one rubric file. Imports nothing heavy to tell."""
    if os.path.basename(name) == ABOUT or name.lower().endswith(".rlpack") or os.path.isdir(name):
        return True
    return not os.path.exists(name) and not name.lower().endswith((*SUFFIXES, ".py"))


def judged_criteria(data: Iterable[Mapping[str, Any]]) -> list[str]:
    criteria = [criterion for rubric in data for criterion in rubric.get("criteria", ())]
    return [criterion["id"] for criterion in criteria if criterion["type"] == "llm_judge"]
