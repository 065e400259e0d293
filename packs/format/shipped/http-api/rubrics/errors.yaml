name: http-api/errors
description: An error tells a program what went wrong.
criteria:
  - id: error-is-json
    type: structural
    when: headers != null && status >= 400 && request.method != 'HEAD'
    assert: headers['content-type'].matches('(?i)^application/([a-z0-9.-]+[+])?json') && body != null
    hint: Answer errors with a JSON body, such as RFC 9457 problem details.
  - id: error-explains
    type: regex
    when: headers != null && status >= 400 && body != null
    pattern: '(?i)"(detail|title|messages?|msg|errors?|error_?(message|description)|reason)"\s*:\s*("[^"]|\[\s*[^\]\s]|\{\s*")'
    hint: Say what went wrong in a field such as detail, title or message.
  - id: problem-status-matches
    type: structural
    when: >-
      headers != null && headers['content-type'].startsWith('application/problem+json')
      && body.status != null
    assert: body.status == status
    hint: The status field of problem details must repeat the HTTP status.
