name: replies
criteria:
  - id: no-trace
    type: regex_absent
    pattern: 'Traceback \(most recent call last\)'
    required: true
  - id: not-empty
    type: structural
    assert: words >= 1
    hint: Say something.
