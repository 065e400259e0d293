"""A judge for `fake_llm` that reads the prompt: correct means that the ground truth is quoted."""

import json
import re
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "evals" / "judged.yaml"


def judge_prompt(prompt):
    def field(label):
        found = re.search(rf"^{label}: (.*)$", prompt, re.MULTILINE)
        return str(json.loads(found[1])) if found else ""

    spans = dict(re.findall(r'^Span "(.*?)" \((\w+)\)', prompt, re.MULTILINE))
    last = list(spans)[-1:]
    if prompt.startswith("Criterion: correctness"):
        truth = field("Ground truth")
        if truth in field("Final output"):
            return {"justification": f"It says {truth}.", "span_ids": last, "score": 5}
        return {"justification": f"It should say {truth}.", "span_ids": last, "score": 1}
    results = [name for name, kind in spans.items() if kind == "tool_result"]
    return {"justification": "Good enough.", "span_ids": results or last, "score": 4}


def scripted_judge(call):
    return judge_prompt(call.user)
