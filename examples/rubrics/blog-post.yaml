# rubric check examples/rubrics/blog-post.yaml examples/outputs/blog-post.md
name: blog-post
threshold: 0.8
criteria:
  - id: one-title
    type: structural
    assert: h1_count == 1
    required: true

  - id: sections
    type: structural
    assert: h2_count >= 3 && h2_count <= 6
    hint: Use three to six sections.
    weight: 2

  - id: length
    type: structural
    assert: words >= 150 && words <= 1500
    weight: 2

  - id: shows-an-example
    type: regex
    pattern: '(?m)^```'
    hint: Add a code block.

  - id: no-em-dashes
    type: regex_absent
    pattern: '\u2014'
    hint: Use a comma, a colon or a new sentence.

  - id: no-filler
    type: regex_absent
    pattern: '(?i)\b(delve|game.changer|in today.s fast.paced world)\b'
    hint: Say the thing itself.

  - id: no-placeholders
    type: regex_absent
    pattern: '\b(TODO|TBD)\b|(?i:lorem ipsum)'
    required: true
