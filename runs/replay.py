"""`rubric replay`: rebuild a finding's parent resources, and send its request again.

A report is no proof of anything on today's server. So each stored request is read back into
values, passes the guard as a run's would, and leaves what it makes to the ledger.
"""

from dataclasses import dataclass, replace

from ..core.errors import UsageError
from ..core.options import Options
from ..core.progress import Progress, Stop, Watcher
from ..core.run import Finding, Run
from ..packs.rubrics import load_rules
from ..rules.responses import ResponseRules
from ..target.connection import connect
from ..target.discover.address import parse_address
from ..target.discover.find import earlier_document
from ..target.waiting import wait_for_server
from .replaying.player import Player
from .replaying.verdict import Outcome
from .resources.supplied import with_value_hooks
from .resources.writing import left_behind_notice, redactor_of


@dataclass(frozen=True)
class Replayed:
    finding: Finding
    outcome: Outcome
    detail: str
    warnings: list[str]  # about rows that it made and could not delete


async def replay(
    run: Run, finding_id: str | None, options: Options, watcher: Watcher, stop: Stop
) -> list[Replayed]:
    chosen = _chosen(run, finding_id)
    origin = parse_address(options.url).origin
    rules = ResponseRules(load_rules(options, (), origin)[0])
    if (hooks := run.settings.get("hooks")) and not options.transport.hooks:
        watcher.note(f"The run had hooks. If the API needs them, add --hooks {hooks}")
    await wait_for_server(options, watcher, stop)
    api = await earlier_document(options, run.settings.get("spec"))
    options = with_value_hooks(options, api)
    for notice in left_behind_notice(options, origin):
        watcher.note(notice)
    results: list[Replayed] = []
    if isinstance(seconds := run.settings.get("stream_time"), int | float) and seconds > 0:
        options = replace(options, transport=replace(options.transport, stream_seconds=seconds))
    async with connect(options, api, origin, watcher, stop) as connection:
        for index, finding in enumerate(chosen):
            if stop.requested:
                break
            watcher.progress(Progress("replay", index / len(chosen), finding.endpoint))
            player = Player(connection, api, options, rules, finding)
            with connection.client.sender.whole_streams():
                outcome, detail = await player.play()
            redactor = redactor_of(connection, options)
            for secret in player.secrets:
                redactor.add(secret)
            warnings = [redactor.prose(warning) for warning in player.warnings]
            results.append(Replayed(finding, outcome, redactor.prose(detail), warnings))
    return results


def _chosen(run: Run, finding_id: str | None) -> list[Finding]:
    if finding_id is None:
        return [finding for finding in run.findings if finding.severity == "error"]
    chosen = [finding for finding in run.findings if finding.id == finding_id.strip().lower()]
    if not chosen:
        known = ", ".join(finding.id for finding in run.findings[:20]) or "none"
        raise UsageError(f"The report has no finding {finding_id!r}.", f"Its findings: {known}.")
    return chosen
