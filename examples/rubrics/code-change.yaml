# git diff main | rubric check examples/rubrics/code-change.yaml - --allow-code
name: code-change
criteria:
  - id: is-a-patch
    type: shell
    cmd: git apply --numstat -
    required: true

  - id: small-enough
    type: structural
    assert: >
      text.split('\n').filter(line, line.matches('^[+-]') && !line.matches('^([+]{3}|---) '))
      .length <= 400
    hint: Split it into changes of at most 400 lines.

  - id: comes-with-a-test
    type: regex
    when: text.matches(r'(?m)^\+\+\+ b/.*\.(py|js|ts|go|rs)$')
    pattern: '(?m)^\+\+\+ b/(.*[/_.])?(tests?|spec)[/_.]'
    hint: Add or change a test.

  - id: no-debugger
    type: regex_absent
    pattern: '(?m)^\+.*(\bbreakpoint\(\)|\bpdb\.set_trace\(\)|\bdebugger;)'

  - id: no-conflict-markers
    type: regex_absent
    pattern: '(?m)^\+(<{7}|>{7}) '
    required: true

  - id: no-private-keys
    type: regex_absent
    pattern: '(?m)^\+.*-----BEGIN [A-Z ]*PRIVATE KEY-----'
    required: true

  - id: migrations-need-a-person
    type: regex_absent
    pattern: '(?m)^\+\+\+ b/(.*/)?migrations/'
    escalate: true
