name: http-api/leaks
description: A response shows nothing of how the server is built.
criteria:
  - id: no-stack-trace
    type: regex_absent
    # Python, Java, Node.js, .NET, Go, Ruby and PHP, in plain text or inside a JSON string.
    pattern: 'Traceback \(most recent call last\)|File \\?"[^"]+\.py\\?", line \d+|at [\w$.<>/]+\(\w+\.(java|kt|scala):\d+\)|at [^\n()]{0,200}\(?[^\s()]+\.[cm]?[jt]s:\d+:\d+|\.cs:line \d+|goroutine \d+ \[running\]|\.rb:\d+:in [`\x27]|\.php(</b>)? on line|#\d+ \S+\.php\(\d+\)'
    required: true
    hint: Log the trace, and answer with a message and an id to find it by.
  - id: no-database-error
    type: regex_absent
    when: headers == null || status >= 400
    pattern: 'SQLSTATE\[|\bORA-\d{5}|error in your SQL syntax|syntax error at or near|violates (unique|foreign key|not-null|check) constraint|(UNIQUE|NOT NULL|FOREIGN KEY) constraint failed|E11000 duplicate key|\b(psycopg2?|asyncpg|sqlite3|sqlalchemy|pymysql|java\.sql|org\.hibernate)\.\w'
    # Not required, or a run without one error answer would fail. The threshold enforces it.
    hint: Translate the database's error into one of the API's own.
  - id: no-credentials
    type: regex_absent
    pattern: '-----BEGIN [A-Z ]*PRIVATE KEY-----|\b(postgres(ql)?|mysql|mongodb|redis|amqp)s?(\+\w+)?://[^\s:/@"]*:[^\s@"*]+@'
    required: true
    hint: Take the key or the connection string out of the response, and replace it.
