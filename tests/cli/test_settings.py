import json
import re
from pathlib import Path

import pytest

from rubric.cli.flags import ALL
from rubric.cli.settings import llm_options, load_settings
from rubric.cli.settings.sources import VARIABLES, user_file
from rubric.core.case import Tier
from rubric.core.errors import UsageError
from rubric.core.plan import Load, Stage
from rubric.core.settings import Settings
from rubric.runs.configure import build_options

ROOT = Path(__file__).parents[2]


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(text.encode() if isinstance(text, str) else text)


def options(command="run", **flags):
    loaded = load_settings({"url": "http://localhost", **flags}, command)
    return build_options(loaded.settings, command, loaded.where)


def refusal(**flags):
    with pytest.raises(UsageError) as error:
        options(**flags)
    return str(error.value)


def test_the_defaults():
    given = options()
    assert given.load == Load(requests=100, concurrency=20)
    assert (given.tiers, given.p95_ms, given.error_rate) == ((Tier.HAPPY,), 200, 0.01)
    assert (given.transport.timeout, given.llm.provider, given.seed) == (10, "none", None)
    assert options("fuzz").load == Load(requests=None, duration=60)


def test_each_source_yields_to_the_one_before_it(monkeypatch):
    write(user_file(), '{"token": "user"}')
    assert options().login.token == "user"
    write("rubric.toml", 'token = "project"')
    assert options().login.token == "project"
    write(".env", "RUBRIC_AUTH_TOKEN=dotenv")
    assert options().login.token == "dotenv"
    monkeypatch.setenv("RUBRIC_AUTH_TOKEN", "")
    assert options().login.token == "dotenv"
    monkeypatch.setenv("RUBRIC_AUTH_TOKEN", "environment")
    assert options().login.token == "environment"
    assert options(token="flag").login.token == "flag"


def test_a_commands_table_wins_over_the_top_level():
    write("rubric.toml", 'concurrency = 5\n[fuzz]\nconcurrency = 2\nduration = "1m30s"')
    assert options().load == Load(requests=100, concurrency=5)
    assert options("fuzz").load == Load(requests=None, duration=90, concurrency=2)


def test_a_flag_replaces_another_way_of_saying_the_same_thing(monkeypatch):
    write("rubric.toml", 'duration = 30\nramp = 5\nheaders = { Authorization = "x", A = 1, B = 2 }')
    monkeypatch.setenv("RUBRIC_AUTH_TOKEN", "old")
    given = options(requests="7", username="ada", headers=["b: 3"])
    assert given.load == Load(requests=7)
    assert given.login.token is None
    assert given.headers == (("b", "3"), ("A", "1"))


def test_a_flag_never_brings_back_an_excluded_operation():
    write("rubric.toml", 'exclude = "/billing"\ninclude = ["^GET"]')
    given = options(exclude=["/slow"], include=["^PUT"])
    assert (given.exclude, given.include) == (("/slow", "/billing"), ("^PUT",))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffLLM_PROVIDER=groq\r\nGROQ_API_KEY=k-1\r\n",
        "export LLM_PROVIDER=\"groq\"\nexport GROQ_API_KEY='k-1'",
        '  LLM_PROVIDER = Groq  # fast\n\n\tGROQ_API_KEY=" k-1 "  \nOPENAI_API_KEY=\n',
        "llm_provider=groq\nKEY=k-1\nGROQ_API_KEY=${KEY}\nanother program's line\n",
    ],
)
def test_dotenv_as_people_save_it(saved):
    write(".env", saved)
    assert (llm_options().provider, llm_options().api_key) == ("groq", "k-1")


def test_a_virtual_environment_named_dotenv_is_passed_over():
    Path(".env").mkdir()
    assert options().login.token is None


@pytest.mark.parametrize(
    "saved",
    [
        '\ufeffp95_threshold = 500\r\nerror_rate = 0.05\r\ntier = "all"\r\n',
        '  p95-threshold = "0.5s"  # slow\nError_Rate = "5%"\ntier = " ALL "',
        '[run]\np95_threshold="500"\nerror-rate=5e-2\ntier=["malformed", "happy-path,edge_cases"]',
    ],
)
def test_rubric_toml_as_people_save_it(saved):
    write("rubric.toml", saved)
    given = options()
    assert (given.p95_ms, given.error_rate, given.tiers) == (500, 0.05, tuple(Tier))


@pytest.mark.parametrize(
    "saved",
    [
        '\ufeff{\r\n"LLM_PROVIDER": "openai", "OPENAI_MODEL": "m"}\r\n',
        '{"version": 1, "provider": "openai", "openai_model": "m", "groq_model": null}',
    ],
)
def test_config_json_as_people_save_it(saved):
    write(user_file(), saved)
    assert (llm_options().provider, llm_options().model) == ("openai", "m")


def test_a_key_alone_sends_nothing_to_an_llm_and_the_registrys_key_is_not_the_targets(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k-1")
    monkeypatch.setenv("RUBRIC_API_KEY", "k-2")
    assert (options().llm.provider, options().login.api_key) == ("none", None)


def test_pins_thresholds_and_weights_keep_their_line():
    write(
        "rubric.toml",
        'exclude = [\n  "[x]",\n]\n[values]\nsince = 2026-01-02\n\n'
        '[endpoints."post  /a.b/{id}"]\np95-threshold = 50\nerror_rate = 0\nweight = 3\n'
        "params = { id = 7 }\nbody.User-Name = 'x'\n",
    )
    given = options()
    own = given.endpoints["POST /a.b/{id}"]
    assert given.values == {"since": "2026-01-02"}
    assert (own.p95_ms, own.error_rate, own.weight) == (50, 0, 3)
    assert (own.params, own.body) == ({"id": 7}, {"User-Name": "x"})
    assert own.source == "rubric.toml, line 7"


def test_variables_are_expanded_in_files_but_not_in_flags():
    write(".env", "TENANT=north")
    write("rubric.toml", 'headers = ["A: ${TENANT} $${TENANT} $5"]')
    assert options(headers=["B: ${X}"]).headers == (("B", "${X}"), ("A", "north ${TENANT} $5"))


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        (
            "rubric.toml",
            "# a\nconcurency = 5",
            r"concurency \(rubric.toml, line 2\).*\n.*concurrency",
        ),
        ("rubric.toml", 'a = """\nb = 1\n"""\n[fuzz]\n\nb = 1', r"b \(rubric.toml, line 6\)"),
        (
            "rubric.toml",
            '[endpoints."GET /a"]\n\nwieght = 2',
            r"wieght \(rubric.toml, line 3\).*\n.*weight",
        ),
        (
            "rubric.toml",
            '[endpoints."GET /a"]\nerror-rate = 5',
            r"error-rate \(rubric.toml, line 2\): 5",
        ),
        ("rubric.toml", '\n[endpoints."/a"]', r"'/a' \(rubric.toml, line 2\) is not an endpoint"),
        ("rubric.toml", "[endpoints]\nweight = 2", r"endpoints \(rubric.toml, line 1\)"),
        ("rubric.toml", "\n[login]\nusername = 'a'", r"login \(rubric.toml, line 2\)"),
        ("rubric.toml", "requests = true", r"requests \(rubric.toml, line 1\): True"),
        ("rubric.toml", "error_rate = 0\nerror-rate = 1", "also set as error-rate"),
        ("rubric.toml", "\nduration = 30s", "not valid TOML.*line 2"),
        ("rubric.toml", "allow_code = true", "cannot be set in a file"),
        ("rubric.toml", 'token = "${NOPE}"', r"line 1\) uses \$\{NOPE\}, which is not set"),
        ("rubric.toml", "version = 2\nnew_key = 1", "version 2.*\nUpgrade"),
        ("rubric.toml", "# café".encode("cp1252"), "not UTF-8"),
        (".env", "A=1\n\n\nLLM_PROVIDER=gorq", r"LLM_PROVIDER \(.env, line 4\): 'gorq'"),
        (".env", "\nRUBRIC_ALLOW_RESET=maybe", r"RUBRIC_ALLOW_RESET \(.env, line 2\)"),
        (".env", '\nRUBRIC_AUTH_TOKEN="open', r"RUBRIC_AUTH_TOKEN \(.env, line 2\)"),
        (".env", "LLM_PROVIDER: groq", "NAME=value"),
        ("~", '{\n"seed": 1,\n"provder": "groq"}', r"provder \(.*config.json, line 3\)"),
        ("~", '{"seed": 1,\n}', "not valid JSON.*line"),
        ("~", "[]", "JSON object"),
        ("~", '{"version": 7}', "version 7"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(path, text, said):
    write(user_file() if path == "~" else path, text)
    assert re.search(said, refusal())


def test_a_bad_secret_is_not_shown():
    said = refusal(headers=["Authorization Bearer hunter2"])
    assert "--header" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("flags", "load"),
    [
        ({"duration": "500ms", "rate": "50"}, Load(None, 0.5, rate=50)),
        (
            {"duration": "1m", "ramp": "10", "rate": "50", "arrival": "poisson"},
            Load(None, arrival="poisson", stages=(Stage(10, 50), Stage(50, 50))),
        ),
        (
            {"duration": "9", "ramp": "3s", "concurrency": "6"},
            Load(None, None, 6, stages=(Stage(3, 6), Stage(6, 6)), staged="concurrency"),
        ),
        (
            {"stages": ["0s:5", "2m:80"], "stage_level": "concurrency"},
            Load(None, None, 80, stages=(Stage(0, 5), Stage(120, 80)), staged="concurrency"),
        ),
    ],
)
def test_load_shapes(flags, load):
    assert options(**flags).load == load


def test_the_example_file_lists_every_variable_and_changes_nothing():
    example = (ROOT / ".env.example").read_text()
    assert set(re.findall(r"^(\w+)=", example, re.MULTILINE)) == set(VARIABLES)
    write(".env", example)
    assert load_settings().settings == Settings()


def test_every_flag_and_variable_is_a_setting():
    assert {*ALL, *VARIABLES.values()} <= Settings.model_fields.keys()


def test_another_commands_settings_do_not_stop_one_that_only_needs_the_llm():
    write("rubric.toml", 'token = "${NOPE}"\nprovider = "groq"')
    write(user_file(), json.dumps({"groq_api_key": "k-1"}))
    assert llm_options().cache_dir == str(Path(".rubric/llm-cache"))
    assert Path(".rubric/.gitignore").read_text() == "*\n"
    assert llm_options("none").provider == "none"
