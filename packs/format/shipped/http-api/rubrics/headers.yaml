name: http-api/headers
description: Headers keep a browser from misusing a response.
criteria:
  - id: has-content-type
    type: structural
    when: headers != null && text != ''
    assert: headers['content-type'] != null
    hint: Send Content-Type with every body.
  - id: nosniff
    type: structural
    when: headers != null && text != ''
    assert: headers['x-content-type-options'].matches('(?i)^nosniff')
    hint: 'Send X-Content-Type-Options: nosniff.'
  - id: html-has-policy
    type: structural
    when: headers != null && headers['content-type'].matches('(?i)^text/html')
    assert: headers['content-security-policy'] != null
    hint: Send a Content-Security-Policy with HTML.
  - id: no-version-banner
    type: structural
    when: headers != null
    assert: >-
      headers['x-powered-by'] == null && headers['x-aspnet-version'] == null
      && (headers['server'] == null || !headers['server'].matches('[0-9][.][0-9]'))
    hint: Drop X-Powered-By, and the version from Server.
  - id: cors-not-open-with-credentials
    type: structural
    when: headers != null && headers['access-control-allow-credentials'] == 'true'
    assert: headers['access-control-allow-origin'] != '*' && headers['access-control-allow-origin'] != 'null'
    hint: Name the origins that may send credentials.
  - id: token-not-cached
    type: structural
    when: headers != null && status < 300 && text.contains('access_token') && body.access_token != null
    assert: headers['cache-control'].contains('no-store')
    hint: 'Send Cache-Control: no-store with a token.'
