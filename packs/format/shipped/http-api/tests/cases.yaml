cases:
  - name: a well-kept answer
    response:
      headers: &good {Content-Type: application/json, X-Content-Type-Options: nosniff, Server: nginx}
      body: {id: 1, note: "Meet at 10:30:15 (room 4.js)"}
    expect: pass
  - name: a list
    response: {headers: *good, body: [1, 2]}
    expect: pass
  - name: no content needs no headers
    response: {status: 204}
    expect: pass
  - name: an error to HEAD has no body
    response: {status: 404, endpoint: HEAD /users}
    expect: pass
  - name: problem details
    response:
      status: 404
      headers: &problem {<<: *good, Content-Type: application/problem+json}
      body: {title: No such user, status: 404}
    expect: pass
  - name: a list of errors
    response: {status: 422, headers: *good, body: {errors: [{field: name}]}}
    expect: pass

  - name: an error in plain text
    response: {status: 500, headers: {<<: *good, Content-Type: text/plain}, body: Oops}
    expect: fail
    failing: [error-is-json]
  - name: an error that says nothing
    response: {status: 400, headers: *good, body: {message: "", errors: []}}
    expect: fail
    failing: [error-explains]
  - name: problem details with another status
    response: {status: 404, headers: *problem, body: {title: Gone, status: 410}}
    expect: fail
    failing: [problem-status-matches]

  - &trace
    name: a Python trace
    response: {headers: *good, body: {detail: 'File "/app/main.py", line 3, in run'}}
    expect: fail
    failing: [no-stack-trace]
  - <<: *trace
    name: a Java trace
    response: {headers: *good, body: "\tat com.example.Shop.find(Shop.java:41)"}
  - <<: *trace
    name: a Node.js trace
    response: {headers: *good, body: {stack: "TypeError\n    at find (/app/shop.js:10:15)"}}
  - <<: *trace
    name: a .NET trace
    response: {headers: *good, body: "at Shop.Find() in /src/Shop.cs:line 12"}
  - <<: *trace
    name: a Go trace
    response: {headers: *good, body: "goroutine 7 [running]:"}
  - <<: *trace
    name: a Ruby trace
    response: {headers: *good, body: "app/shop.rb:12:in 'find'"}
  - <<: *trace
    name: a PHP trace
    response: {headers: *good, body: "#0 /var/www/shop.php(12): find()"}
  - name: a database's own error
    response: {status: 409, headers: *good, body: {detail: "UNIQUE constraint failed: users.email"}}
    expect: fail
    failing: [no-database-error]
  - name: a connection string
    response: {headers: *good, body: {db: "postgresql://shop:example@db.invalid/shop"}}
    expect: fail
    failing: [no-credentials]

  - name: a body with no headers
    response: {body: hello}
    expect: fail
    failing: [has-content-type, nosniff]
  - name: HTML with no policy
    response: {headers: {<<: *good, Content-Type: text/html}, body: <p>Hello</p>}
    expect: fail
    failing: [html-has-policy]
  - name: a version in Server
    response: {headers: {<<: *good, Server: nginx/1.22.1}, body: {}}
    expect: fail
    failing: [no-version-banner]
  - name: credentials from any origin
    response:
      headers: {<<: *good, Access-Control-Allow-Origin: "*", Access-Control-Allow-Credentials: "true"}
      body: {}
    expect: fail
    failing: [cors-not-open-with-credentials]
  - name: a token that may be cached
    response: {headers: *good, body: {access_token: abc}}
    expect: fail
    failing: [token-not-cached]

  - name: a text that is no response needs no headers
    output: Your order is on its way.
    expect: pass
  - name: nor does an object with a status of its own
    output: {status: shipped}
    expect: pass
  - name: a text is still checked for leaks
    output: "Sorry: UNIQUE constraint failed: users.email"
    expect: fail
    failing: [no-database-error]
