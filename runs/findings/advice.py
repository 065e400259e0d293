"""What to do about a finding, from its kind, its cause and the server's own words. No LLM."""

import re

from ...core.case import Tier
from ...core.run import Finding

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

# Causes as `findings` words them. Each pattern starts at the cause's start, so that a field's name
# or value cannot be taken for the wording.
_BY_CAUSE = {
    r"fails only under concurrency": "It takes overlapping requests. Look for shared state without "
    "a lock, and for a pool that runs dry; answer 503 or 429 when overloaded.",
    r"failed, but not when": "The input alone is not the cause. Read the server's log at the time "
    "of the run, and look for state that earlier requests left, or a dependency that failed.",
    r"fails after ": "That write stored a value that this operation cannot read back. Refuse the "
    "value when it is written, and repair the rows that already hold it.",
    r"fails with ": "The credential check itself crashes. Answer 401 for a credential that is "
    "absent or cannot be parsed.",
    r"fails on a valid request": "No request to this operation worked, so look for a fault in the "
    "handler itself or in what it needs: a migration, a setting, another service.",
    r"fails on a request that also worked": "The same request works at other times. Look for a "
    "duplicate that should get 409, and for state that earlier requests left.",
    r"fails when (each key of )?the (body|file)(?! has \d)"
    r"(?! is (\W|\d+$|null|empty|blank|missing|true|false))": "The parser raises. Catch that "
    "before the handler runs, and answer 400, or 415 for a wrong media type.",
}

_INPUT = re.compile(r"fails when (?P<name>.+?) (?P<what>(?:is|has|names) .*)", re.DOTALL)
# What is odd about the first input that a cause names: what to look for, and the schema's remedy.
_BY_INPUT = {
    r"names a resource": (
        "Check that the resource in {name} exists before using it, and answer 404, or 422 for a "
        "reference in the body.",
        "",
    ),
    r"is missing": ("The code needs {name}. Give it a default.", "make it required"),
    r"is null": ("Handle null in {name}.", "disallow null"),
    r"is (empty|blank)": (
        "The code assumes that {name} has content. Handle the empty value.",
        "set minLength or minItems",
    ),
    r"has [\d,]+ ": (
        "{name} is probably longer than its column or buffer.",
        "set maxLength or maxItems",
    ),
    r"is (-?\d{10}|-?[\d.]+e\+|-?Infinity|NaN|a number of)": (
        "{name}, or a value computed from it, probably overflows its type or column. Check the "
        "range before the arithmetic, or use a wider type.",
        "set a minimum and a maximum",
    ),
    r"is (-\d|0(\.0)?(?![\d.]))": (
        "The code assumes that {name} is above zero: look for a division, an index or an offset.",
        "set a minimum",
    ),
    r'is "[^"]*\\(u0000|ud[89a-f]..(?!\\ud[c-f])(?<!\\ud[89ab]..\\ud...))': (
        "{name} holds a NUL or a lone surrogate, which many databases and encoders refuse.",
        "set a pattern",
    ),
    r'is "[^"]*\\[unrt]': (
        "{name} holds control or non-ASCII characters. Use UTF-8 throughout (utf8mb4 in MySQL), "
        "and escape the value wherever it goes into a header, a path or a query.",
        "set a pattern",
    ),
    r"""is "[^"]*['%;\\<{]""": (
        "{name} holds punctuation that means something in SQL, patterns or templates. Pass it as "
        "a bound parameter, or escape it.",
        "",
    ),
    r"is given": ("The code that handles {name} crashes. Find the trace in the server's log.", ""),
    r"": ("Find where the handler parses or looks up {name}, and handle this value.", "narrow it"),
}


def advise(finding: Finding) -> str:
    """The most specific fix that the evidence supports."""
    if finding.kind != "server_error":
        return _BY_KIND[finding.kind]
    said = finding.response.body if finding.response else ""
    for pattern, fix in _BY_RESPONSE.items():
        if re.search(pattern, said, re.IGNORECASE):
            return fix
    for pattern, fix in _BY_CAUSE.items():
        if re.match(pattern, finding.cause):
            return fix
    culprit = _INPUT.match(finding.cause)
    if culprit is None:
        return _BY_KIND[finding.kind]
    name, what = culprit["name"], culprit["what"]
    if finding.tier == Tier.MALFORMED and not what.startswith("names"):
        return (
            f"The schema forbids this request, and the server does not check. Validate {name} "
            "before using it, and answer 400 or 422."
        )
    fix, limit = next(it for pattern, it in _BY_INPUT.items() if re.match(pattern, what))
    remedy = f" The schema allows this: to refuse it, {limit} and answer 422." if limit else ""
    return fix.format(name=name) + remedy
