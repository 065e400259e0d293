"""Runs made by hand, for the tests of what reads one."""

import random

from hdrh.histogram import HdrHistogram

from rubric.core.run import (
    Capacity,
    CapacityPoint,
    Change,
    ClientHealth,
    Diagnostic,
    EndpointResult,
    Finding,
    LlmUsage,
    RuleResult,
    Run,
    Second,
    SeenResponse,
    SentRequest,
    StatusCounts,
    Summary,
    Thresholds,
)
from rubric.runs.checks import KINDS

HOSTILE = (
    "<script>window.pwned=1</script><img src=//example.invalid/x onerror=pwned=1></pre></td>"
    "[bold red]rich[/] \x1b[2J\x1b]0;title\x07 \x00 \x9b \u202e \ud800 \uffff \r\n# head | cell"
    " `tick` ``` [link](http://example.invalid) @someone \"double\" 'single' ]]> &amp; {{7*7}}"
)


def latencies(median, count=200, *, seed=0, spread=0.1):
    rng = random.Random(f"{seed}")
    return [median * rng.lognormvariate(0, spread) for _ in range(count)]


def endpoint(name, values=(), status="PASSED", *, errors=0, refused=0, **fields):
    values = sorted(values)
    counts = {
        "status_2xx": len(values) - errors - refused,
        "status_4xx": refused,
        "status_5xx": errors,
    }
    if values:
        histogram = HdrHistogram(1, 60_000_000, 3)
        for value in values:
            histogram.record_value(round(value * 1000))
        fields = {
            **{f"p{p}_ms": values[int(p * len(values) / 100 + 0.5) - 1] for p in (50, 95, 99)},
            "max_ms": values[-1],
            "histogram": histogram.encode().decode(),
            "requests": len(values),
            "sample_size": len(values),
            "low_sample": len(values) < 20,
            "rps": len(values) / 10,
            "error_rate_pct": 100 * errors / len(values),
            "tiers": {"happy_path": StatusCounts(**counts)},
            **counts,
            **fields,
        }
    return EndpointResult(endpoint=name, bucket="A", status=status, **fields)


def finding(id, kind="server_error", endpoint="POST /users", **fields):
    titles = {"server_error": "500 Internal Server Error"}
    defaults = {
        "count": 3,
        "title": titles.get(kind, ""),
        "cause": "fails when role is empty",
        "tier": "edge_cases",
        "curl": 'curl -X POST http://127.0.0.1:8000/users -d \'{"role": ""}\'',
        "request": SentRequest(
            method="POST",
            target="/users",
            headers={"Content-Type": "application/json"},
            body='{"role": ""}',
        ),
        "response": SeenResponse(status=500, body="Internal Server Error"),
    }
    return Finding(
        id=id, kind=kind, severity=KINDS[kind].severity, endpoint=endpoint, **defaults | fields
    )


def run_of(*endpoints, **fields):
    total = sum(result.requests for result in endpoints)
    bad = [result for result in endpoints if result.status in ("FAILED", "DEGRADED")]
    defaults = {
        "suite_result": "SUITE FAILED" if bad else "SUITE PASSED",
        "reasons": [f"{len(bad)} of the endpoints missed their thresholds"] if bad else [],
        "seed": 7,
        "thresholds": Thresholds(p95_ms=200, error_rate_pct=1),
        "summary": Summary(total_requests=total, duration_seconds=10, overall_rps=total / 10),
        "url": "http://127.0.0.1:8000",
        "title": "Shop",
        "started_at": "2026-01-02T03:04:05+00:00",
        "rubric_version": "0.1.0",
        "settings": {"concurrency": 1},
    }
    return Run(endpoints=list(endpoints), **defaults | fields)


def full_run(**fields):
    """Five endpoints, one of each status, and something in every part of the record."""
    curve = [
        CapacityPoint(
            rate=rate, achieved_rps=min(rate, 430), p95_ms=p95, error_rate_pct=0, passed=p95 < 200
        )
        for rate, p95 in [(50, 9), (100, 11), (200, 25), (400, 140), (800, 900), (560, 410)]
    ]
    example = {"endpoint": "POST /users", "evidence": "total is -1", "response": {"status": 201}}
    parts = {
        "findings": [
            finding("c0ffee", "undocumented_status", "GET /users", title="409 is not documented"),
            finding("b0b0b0", "response_schema", "GET /report", title="price is not a number"),
            finding("9f2c1a"),
            finding("acce97", "timeout", "GET /report", accepted=True),
        ],
        "failure_diagnostics": [
            Diagnostic(
                endpoint="POST /users",
                payload={"role": ""},
                cause="The first letter of role is read.",
                fix="Give role a minLength of 1.",
                finding="9f2c1a",
                source="llm",
            )
        ],
        "series": [
            Second(
                second=s, requests=50 + s % 3, errors=s % 4, p50_ms=9, p95_ms=300 + s, p99_ms=350
            )
            for s in range(10)
        ],
        "client": ClientHealth(
            workers=2, lost_workers=1, cpu_pct=97, bottleneck="Rubric was the bottleneck."
        ),
        "capacity": Capacity(
            max_rate=400, limiting_endpoint="GET /report", reason="p95 was 410 ms", curve=curve
        ),
        "rules": [
            RuleResult(
                rubric="shop",
                id="has-total",
                checked=50,
                passed=49,
                pass_rate_pct=98,
                failing_example=example,
            )
        ],
        "llm": LlmUsage(
            provider="groq", model="small", calls=2, prompt_tokens=900, proposed=8, accepted=5
        ),
        "warnings": ["the token expires soon"],
        "leftovers": ["DELETE /users/41 answered 409"],
    }
    return run_of(
        endpoint("GET /users", latencies(4, 12)),
        endpoint(
            "POST /users",
            latencies(9),
            "FAILED",
            errors=12,
            refused=30,
            reason="6% of requests failed",
        ),
        endpoint("GET /report", latencies(300), "DEGRADED", reason="p95 is above 200 ms"),
        endpoint(
            "GET /me", status="UNREACHED", reason="401 to every request; set RUBRIC_AUTH_TOKEN"
        ),
        endpoint(
            "DELETE /users",
            status="SKIPPED",
            reason="deletes a whole collection; --allow-destructive sends it",
        ),
        **parts | fields,
    )


def large_run(**fields):
    """500 endpoints with long names, and 190 findings."""
    results = []
    for n in range(500):
        name = f"GET /accounts/{{account_id}}/projects/{{project_id}}/things{n}" + "/{id}" * (n % 2)
        values = latencies(3 + n % 40, 30, seed=n, spread=0.4)
        if n % 50 == 0:
            results.append(
                endpoint(name, values, "FAILED", errors=3, reason="10% of requests failed")
            )
        elif n % 9 == 0:
            results.append(
                endpoint(name, status="UNREACHED", reason=f"404; pin key{n % 7} in rubric.toml")
            )
        else:
            results.append(endpoint(name, values, refused=n % 5))
    kinds = ["server_error"] * 40 + ["response_schema", "accepted_invalid", "rejected_valid"] * 50
    findings = [
        finding(f"{n:06x}", kind, results[n].endpoint, cause=f"fails when field{n % 25} is empty")
        for n, kind in enumerate(kinds)
    ]
    return run_of(*results, **{"findings": findings} | fields)


def hostile_run(**fields):
    """HOSTILE in every text that a target, a document or an LLM can reach."""
    x, name = HOSTILE, f"GET /{HOSTILE}"
    parts = {
        "title": x,
        "url": x,
        "reasons": [x],
        "warnings": [x],
        "leftovers": [x],
        "changed": [Change(target=x, what=x, before=x, after=x, requests=[x])],
        "settings": {x: x},
        "findings": [
            finding(
                "9f2c1a",
                endpoint=name,
                title=x,
                cause=x,
                curl=x,
                tier=x,
                request=SentRequest(method="GET", target=x, headers={x: x}, body=x),
                response=SeenResponse(status=500, headers={x: x}, body=x),
            )
        ],
        "failure_diagnostics": [
            Diagnostic(endpoint=name, payload={x: x}, cause=x, fix=x, finding=id, source="llm")
            for id in ("9f2c1a", "")
        ],
        "client": ClientHealth(bottleneck=x),
        "capacity": Capacity(max_rate=None, limiting_endpoint=name, reason=x, curve=[]),
        "rules": [
            RuleResult(rubric=x, id=x, checked=1, passed=0, pass_rate_pct=0, failing_example={x: x})
        ],
        "llm": LlmUsage(provider=x, model=x),
    }
    return run_of(
        endpoint(name, latencies(5), "FAILED", errors=9, reason=x),
        endpoint(f"PUT /{x}", status="UNREACHED", reason=x),
        **parts | fields,
    )
