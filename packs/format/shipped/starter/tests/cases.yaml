# `rubric pack test` runs these. A case has an `output` or a `response`.
cases:
  - name: a plain reply passes
    output: Your order is on its way.
    expect: pass
  - name: an empty reply fails
    output: ""
    expect: fail
    failing: [not-empty]
  - name: a stack trace in a response fails
    response:
      status: 500
      body: "Traceback (most recent call last):"
    expect: fail
    failing: [no-trace]
