# rubric check examples/rubrics/bug-report.yaml examples/outputs/bug-report.json
name: bug-report
criteria:
  - id: shape
    type: json_schema
    required: true
    schema:
      type: object
      required: [title, severity, reproducer, expected, actual]
      properties:
        title: {type: string, minLength: 10, maxLength: 100}
        reproducer: {type: string}

  - id: known-severity
    type: structural
    assert: severity in ['low', 'medium', 'high']

  - id: can-be-reproduced
    type: structural
    assert: reproducer.length >= 40
    hint: Give the exact command or steps.

  - id: says-what-differs
    type: structural
    assert: expected != actual

  - id: severe-bugs-have-an-owner
    type: structural
    when: severity == 'high'
    assert: owner != null
