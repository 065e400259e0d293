"""The versioned, redacted record of a run. Its JSON form is the report.

A released field keeps its name and meaning. A new one needs a default, so that old reports open.
"""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat

from .operation import Bucket
from .recipe import Recipe
from .thresholds import checked

FORMAT_VERSION = 1

Status: TypeAlias = Literal["SKIPPED", "FAILED", "UNREACHED", "DEGRADED", "PASSED"]
Severity: TypeAlias = Literal["error", "warning", "note"]
Count: TypeAlias = Annotated[int, Field(ge=0, le=2**53)]
Amount: TypeAlias = Annotated[float, Field(ge=0, le=2**53)]  # so never NaN or infinite
Limit: TypeAlias = Annotated[str, AfterValidator(checked)]  # such as "p99<500"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Thresholds(Record):
    p95_ms: FiniteFloat
    error_rate_pct: FiniteFloat
    min_success_pct: FiniteFloat | None = None
    min_reach_pct: FiniteFloat | None = None  # of the suite alone
    others: list[Limit] = []
    least_rps: Limit | None = None  # of the suite alone, for all its requests together


class Summary(Record):
    total_requests: Count = 0
    setup_requests: Count = 0
    cleanup_requests: Count = 0
    duration_seconds: Amount = 0.0
    overall_rps: Amount = 0.0
    connection_drops: Count = 0
    timeouts: Count = 0
    unsent_requests: Count = 0  # due under a rate, but never sent
    further_requests: Count = 0  # of the total: sent afterwards, to settle a threshold in doubt
    passed: Count = 0
    degraded: Count = 0
    failed: Count = 0
    unreached: Count = 0
    skipped: Count = 0
    guarded: Count = 0  # of the skipped: those that a guard kept from being sent


class StatusCounts(Record):
    status_2xx: Count = 0
    status_3xx: Count = 0
    status_4xx: Count = 0
    status_5xx: Count = 0
    timeouts: Count = 0
    connection_drops: Count = 0

    @property
    def errors(self) -> int:
        return self.status_5xx + self.timeouts + self.connection_drops


class StreamResult(Record):
    """An endpoint's streamed answers, and those of a language model."""

    streams: Count = 0
    cut: Count = 0  # of those: ended by Rubric, when their time was up
    events: Count = 0
    events_per_s: Amount | None = None  # in one stream
    first_event_p50_ms: Amount | None = None  # from when the request was due
    first_event_p95_ms: Amount | None = None
    first_event_p99_ms: Amount | None = None
    gap_p50_ms: Amount | None = None  # between two events of a stream
    gap_p95_ms: Amount | None = None
    gap_p99_ms: Amount | None = None
    duration_p50_ms: Amount | None = None  # none for an endless stream
    duration_p95_ms: Amount | None = None
    duration_p99_ms: Amount | None = None
    ttft_p50_ms: Amount | None = None  # time to a model's first token
    ttft_p95_ms: Amount | None = None
    ttft_p99_ms: Amount | None = None
    tpot_p50_ms: Amount | None = None  # time for each further one
    tpot_p95_ms: Amount | None = None
    tpot_p99_ms: Amount | None = None
    input_tokens: Count = 0
    output_tokens: Count = 0
    tokens_per_s: Amount | None = None  # of output, in all answers together
    tokens_estimated: bool = (
        False  # some answers had no usage figures, so their events were counted
    )
    goodput_pct: Amount | None = None  # of happy requests: those within every limit on a time


class Trace(Record):
    trace_id: str
    latency_ms: Amount | None = None  # of a success
    outcome: str = ""  # of any other


class EndpointResult(StatusCounts):
    endpoint: str
    bucket: Bucket
    status: Status
    reason: str = ""  # why it is not PASSED, and what to set
    settings: str = ""  # for one that is UNREACHED: lines for rubric.toml, to paste and fill in
    reached: bool = False  # a valid request, set-up included, succeeded
    requests: Count = 0
    rps: Amount = 0.0
    p50_ms: Amount | None = None
    p95_ms: Amount | None = None
    p99_ms: Amount | None = None
    max_ms: Amount | None = None
    error_rate_pct: Amount = 0.0
    success_pct: Amount | None = None  # of the timed happy requests; None without any
    unsuccessful: dict[str, Count] = {}  # the rest of those, by what they got: {"429": 12}
    histogram: str = ""  # HdrHistogram base64, in microseconds: the one behind the percentiles
    sample_size: Count = 0  # values in that histogram
    low_sample: bool = False  # too few of them to trust the p95
    service_p95_ms: Amount | None = None  # from sending, not the due time; with a rate only
    first_byte_p95_ms: Amount | None = None
    checked_pct: Amount | None = None  # share of responses checked against their schema
    distinct_keys: Count | None = None  # rows or queries of its happy requests; 20,000 are counted
    thresholds: Thresholds | None = None  # where they differ from the suite's
    stream: StreamResult | None = None
    slowest_traces: list[Trace] = []  # these two with --trace
    failed_traces: list[Trace] = []
    tiers: dict[str, StatusCounts] = {}
    origins: dict[str, int] = {}  # cases, by where they came from
    # By role: "yes", "own" or "no", or the two of them between which nothing could decide.
    access: dict[str, str] = {}
    intended_access: dict[str, str] = {}


class JourneyResult(Record):
    name: str
    status: Status
    reason: str = ""  # why it is not PASSED
    steps: list[str] = []
    started: Count = 0  # those that neither were completed nor broke off met the end of the run
    completed: Count = 0
    broke_off: dict[str, Count] = {}  # by the step that failed
    rps: Amount = 0.0  # completions
    p50_ms: Amount | None = None  # of a completed one, with the think time between its steps
    p95_ms: Amount | None = None
    p99_ms: Amount | None = None
    max_ms: Amount | None = None
    histogram: str = ""
    thresholds: list[Limit] = []


class SentRequest(Record):
    method: str
    target: str
    headers: dict[str, str] = {}
    body: str | None = None


class SeenResponse(Record):
    status: int  # 0 when none came
    headers: dict[str, str] = {}
    body: str = ""  # its start, or the transport failure in words


class Evidence(Record):
    """One of the exchanges that show a fault together."""

    caption: str  # who sent it, and what it shows
    request: SentRequest
    response: SeenResponse


class Fault(Record):
    """What a baseline accepts and a comparison matches: one symptom, with one culprit."""

    id: str
    cause: str = ""
    field: str = ""  # the culprit, as its cause names it; empty unless there is just one
    kind: str = ""  # its class of value, or what else brings it about, such as "concurrent"
    inputs: list[str] = []  # digests of some inputs that showed it, as in `Run.tried`
    former_ids: list[str] = []  # what it may be called where ids did not tell fields apart


class Finding(Record):
    id: str
    kind: str
    severity: Severity
    endpoint: str
    count: int
    curl: str
    title: str = ""  # what went wrong: "500 Internal Server Error"
    cause: str = ""  # when it does: "fails when role is empty"
    tier: str = ""
    origin: str = ""
    accepted: bool = False  # listed in the baseline file, so it does not fail the gate
    # openapi-core's, on a finding that rests on the schema. Empty where it could not tell.
    second_opinion: Literal["", "agrees", "disagrees"] = ""
    request: SentRequest | None = None
    response: SeenResponse | None = None
    trace_id: str = ""  # of that request, with --trace
    evidence: list[Evidence] = []  # in order, where its own request shows only half
    replay: Recipe | None = None
    faults: list[Fault] = []  # several where one class of value breaks many fields


class Diagnostic(Record):
    endpoint: str
    payload: Any
    cause: str
    fix: str
    finding: str = ""  # its id
    source: Literal["local", "llm"] = "local"


class Second(Record):
    second: Count
    requests: Count
    errors: Count
    p50_ms: Amount | None = None
    p95_ms: Amount | None = None
    p99_ms: Amount | None = None


class ClientHealth(Record):
    """What Rubric measured of itself. `bottleneck` is empty unless it limited the result."""

    workers: Count = 1
    lost_workers: Count = 0
    cpu_pct: Amount = 0.0  # of one core, in the busiest worker
    loop_lag_p99_ms: Amount = 0.0
    lateness_p99_ms: Amount | None = None
    bottleneck: str = ""


class CapacityPoint(Record):
    rate: Amount
    achieved_rps: Amount
    p95_ms: Amount | None
    error_rate_pct: Amount
    passed: bool
    success_pct: Amount | None = None  # of the happy requests


class Capacity(Record):
    """With journeys, its rates are of those."""

    max_rate: Amount | None  # None when even the lowest rate missed the thresholds
    limiting_endpoint: str | None
    reason: str
    curve: list[CapacityPoint]


class RuleResult(Record):
    rubric: str
    id: str
    checked: int
    passed: int
    pass_rate_pct: float | None
    failing_example: dict[str, Any] | None = None  # endpoint, evidence, request, response


class LlmUsage(Record):
    provider: str
    model: str
    calls: int = 0
    cached_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    proposed: int = 0
    accepted: int = 0


class Change(Record):
    """Something that was there before the run, and read differently after it."""

    target: str  # the path and query of the GET that shows it
    what: str  # "user 7: role", "user 7" for a row that is gone, or a setting's field
    before: str
    after: str
    requests: list[str] = []  # the run's writes that may have caused it, likeliest first


class LoginPart(Record):
    location: str  # header, query or cookie
    name: str
    text: str  # what goes before the secret, or all of a value that is none
    variable: str = ""  # of the environment, for the secret


class LoginRequest(Record):
    target: str
    is_form: bool
    fields: dict[str, Any]  # with null for the name and the password
    username_at: tuple[str, ...]
    password_at: tuple[str, ...]
    token_at: tuple[str | int, ...] = ()  # in its answer
    gives: tuple[str, ...] = ()  # the variables that its token and its cookies stand in for


class UserLogin(Record):
    """How one user's requests were made theirs. It holds no credential."""

    role: str = ""
    parts: list[LoginPart] = []
    is_basic: bool = False
    request: LoginRequest | None = None


class Run(Record):
    """The result of `run`, `fuzz` or `capacity`."""

    format_version: int = FORMAT_VERSION
    suite_result: Literal["SUITE PASSED", "SUITE FAILED"]
    seed: int
    thresholds: Thresholds
    summary: Summary
    endpoints: list[EndpointResult]
    journeys: list[JourneyResult] = []
    findings: list[Finding] = []
    failure_diagnostics: list[Diagnostic] = []
    command: Literal["run", "fuzz", "capacity"] = "run"
    url: str = ""
    title: str = ""
    started_at: str = ""  # ISO 8601, UTC
    rubric_version: str = ""
    transport: str = ""
    interrupted: bool = False
    reasons: list[str] = []  # why the suite failed
    own_faults: list[str] = []  # Rubric's, each of which cost a step; the exit code is then 2
    settings: dict[str, Any] = {}  # those that shape the load, for comparing runs
    logins: dict[str, UserLogin] = {}  # by user, for tests of its findings; the main one is ""
    series: list[Second] = []
    client: ClientHealth | None = None
    capacity: Capacity | None = None
    rules: list[RuleResult] = []
    llm: LlmUsage | None = None
    warnings: list[str] = []
    unchecked: list[str] = []  # the checks that could not be made, each with the reason
    leftovers: list[str] = []  # what the run created and could not delete
    changed: list[Change] = []
    watched: Count = 0  # rows and settings that were read before and after, to find `changed`
    tried: str | None = None  # digests of the inputs that were answered with no crash, spaced

    @property
    def passed(self) -> bool:
        return self.suite_result == "SUITE PASSED"

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        return 2 if self.own_faults else int(not self.passed)

    def endpoint(self, name: str) -> EndpointResult:
        """The result for `METHOD /path`. Raises KeyError when there is none."""
        return {result.endpoint: result for result in self.endpoints}[name]
