# rubric run http://localhost:8000 --rules examples/rubrics/api-responses.yaml
# Written for the sample API, whose planted faults miss `price-is-a-number` and `errors-explain`.
name: api-responses
criteria:
  - id: no-stack-trace
    type: regex_absent
    pattern: 'Traceback \(most recent call last\)|\bat [\w.$]+\(\w+\.java:\d+\)'
    required: true

  - id: json-content-type
    type: structural
    when: status >= 200 && status < 300 && chars > 0
    assert: headers['content-type'].startsWith('application/json')

  - id: errors-explain
    type: json_schema
    when: status >= 400
    schema: {type: object, required: [detail]}

  - id: price-is-a-number
    type: structural
    endpoint: '^(GET|PATCH) /products/\{product_id\}$'
    when: status == 200
    assert: type(body.price_cents) == int && body.price_cents > 0

  - id: order-echoes-request
    type: structural
    endpoint: '^POST /users/\{user_id\}/orders$'
    when: status == 201
    assert: body.quantity == request.body.quantity && body.total_cents >= body.quantity
    required: true
