# rubric check examples/rubrics/email.yaml examples/outputs/email.txt
name: email
threshold: 0.8
criteria:
  - id: subject
    type: regex
    pattern: '\ASubject: \S.{4,59}\n'
    hint: Start with a subject of 5 to 60 characters.
    required: true

  - id: greeting
    type: regex
    pattern: '(?m)^(Hi|Hello|Dear) \S'

  - id: short
    type: structural
    assert: words >= 30 && words <= 150
    weight: 2

  - id: one-question
    type: structural
    assert: text.split('?').length - 1 == 1
    hint: Ask for exactly one thing.
    weight: 2

  - id: no-shouting
    type: regex_absent
    pattern: '!!|\b[A-Z]{6,}\b'

  - id: no-unfilled-blanks
    type: regex_absent
    pattern: '\{\{.*?\}\}|(?i)\[(your )?(name|company|date)\]'
    required: true
