# Every key of format 1. Files like this one must go on working, so it is never edited.
format_version: 1
name: kept
description: A rubric in format 1
threshold: 0.5
max_iterations: 2
max_failure_rate: 0.1
criteria:
  - {id: a, type: regex, pattern: '"n"', weight: 2, description: Has n, hint: Add n.}
  - {id: b, type: regex_absent, pattern: Traceback, required: true}
  - {id: c, type: structural, when: has(json.n), assert: n > 5, escalate: true}
  - {id: d, type: json_schema, schema: {type: array}}
  - {id: e, type: llm_judge, endpoint: ^GET, prompt: It is kind., max_chars: 500}
  - {id: f, type: shell, endpoint: ^GET, cmd: exit 3, expect_exit: 3, timeout: 5}
