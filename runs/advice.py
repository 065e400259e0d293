"""What to do about a finding, from its kind, its cause and the server's own words. No LLM."""

import re

from ..core.run import Finding

_BY_KIND = {
    "server_error": "Send the curl command, and read the stack trace in the server's log. Handle "
    "this input there: answer 400 or 422 if it is not allowed, and say so in the schema.",
    "connection_drop": "The server closed the connection without a whole answer. Look in its log "
    "for a crashed or killed worker, or an exception raised after the headers were sent.",
    "timeout": "Find what the handler waits for (a lock, a query, another service) and give that "
    "wait a limit. Bound the input's size in the schema. If the wait is expected, raise --timeout.",
    "rule": "Change the response so that the rule holds. If the response is right, narrow the "
    "criterion with `endpoint` or `when`.",
    "race": "Requests that overlap interfere. Make the check and the write one step: a unique "
    "constraint, a conditional update or a transaction with a row lock. Answer 409 to the loser.",
    "auth_ignored": "The document asks for credentials, and the server answered without them. "
    "Add the authentication check to this route, or remove `security` if it is public.",
    "use_after_delete": "A deleted resource still answers. Leave soft-deleted rows out of this "
    "query, or clear the cache on delete, and answer 404 or 410.",
    "response_schema": "Make the response and the document agree: correct the handler, or correct "
    "the schema (a field that can be null or absent must say so).",
    "accepted_invalid": "Validate this input and answer 400 or 422, or loosen the schema if the "
    "server is meant to take it.",
    "leak": "Turn off debug output. Log the details, and answer with a plain message and a request "
    "id. If a secret was shown, replace it.",
    "slow_input": "This input costs far more than others. Bound it (maximum, maxLength, maxItems), "
    "and look for a backtracking pattern or a query without a limit.",
}

# The names that common runtimes and databases give a fault, when the response shows them.
_BY_RESPONSE = {
    r"unique constraint|duplicate (key|entry)|E11000|UniqueViolation": "A unique constraint was "
    "broken. Catch the database's error and answer 409.",
    r"foreign key": "The request names a row that does not exist, or removes one that is in use. "
    "Check first, and answer 404, 409 or 422.",
    r"not.null constraint|cannot be null": "A null reached a NOT NULL column. Refuse it with 422, "
    "or give the column a default.",
    r"database is locked|deadlock|QueuePool|too many (connections|clients)": "The database ran out "
    "of connections or locks. Shorten the transaction, retry it, or enlarge the pool.",
    r"SQL syntax|syntax error at or near|unrecognized token|unterminated quoted": "Input reached "
    "the SQL text, which allows injection. Pass it as a bound parameter.",
    r"division by zero|ZeroDivision|divide by zero|/ by zero": "A divisor can be zero. Refuse it "
    "with 422, or handle the empty case.",
    r"IndexError|IndexOutOf|index out of (range|bounds)": "The code reads past the end of a list "
    "or string. Handle the empty or short value, or set minItems or minLength.",
    r"overflow|out of range|too large to convert": "A number does not fit its type. Give it a "
    "minimum and a maximum, and answer 422 outside them.",
    r"surrogate|Unicode(En|De)code|invalid byte sequence|\bNUL\b": "The text cannot be encoded or "
    "stored. Refuse NUL and lone surrogates with 422.",
    r"NoneType|NullPointer|NullReference|nil pointer|of (undefined|null)|KeyError": "The code uses "
    "a value that is absent or null. Check for it, and answer 404 or 422.",
    r"RecursionError|StackOverflow|call stack size": "Nesting is not limited. Refuse deep input "
    "before processing it.",
}

_BY_CAUSE = {
    r"concurren|in flight|under load|at once": "It takes overlapping requests. Look for shared "
    "state without a lock, and for a pool that runs dry; answer 503 or 429 when overloaded.",
    r"does not exist|no such|was deleted": "Check that the resource exists before using it, and "
    "answer 404, or 422 for a reference in the body.",
    r"duplicate|already|taken|twice": "Catch the conflict and answer 409.",
    r"\b(missing|absent|left out)\b": "Give the field a default, or make it required and answer "
    "422 without it.",
    r"\bnull\b": "Handle null in this field, or refuse it with 422.",
    r"\bempty\b": "Handle the empty value, or refuse it with 422 and set minLength or minItems.",
    r"\bis (0|zero|negative|-\d+)\b": "Handle this number, or set a minimum and answer 422.",
    r"\b(long|characters|huge|large)\b": "Bound the value (maxLength, maxItems or maximum), and "
    "answer 422 past the bound.",
}


def advise(finding: Finding) -> str:
    """The most specific fix that the evidence supports."""
    if finding.kind == "server_error":
        said = finding.response.body if finding.response else ""
        for text, table in ((said, _BY_RESPONSE), (finding.cause, _BY_CAUSE)):
            for pattern, fix in table.items():
                if re.search(pattern, text, re.IGNORECASE):
                    return fix
    return _BY_KIND[finding.kind]
