"""Deletes what a ledger holds, children first, and asks the server what is left.

It serves the end of a run, `replay` and `rubric cleanup`, and needs nothing but the ledger.
"""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

import anyio

from ...core.capture import is_key
from ...core.exchange import GONE, Exchange, Failure
from ...core.ledger import Entry, KeyRule, Table, loaded
from ...core.operation import Json
from ...core.recipe import StoredTemplate
from ...core.secret_shapes import MASK
from ...core.template import folded
from ...core.text import counted
from ...fuzzer.graph import Need
from ...fuzzer.graph.entities import entities, fields_of, key_fields, linked_key
from ...target.client import Client, HaltError, each
from ...target.identity import Identity
from .ledger import Ledger, shown_key
from .nonces import renewed
from .pages import Limit, Listed, read_list
from .rows import digest, is_tombstone, key_of, values_of
from .serials import nameable, unguessable
from .tasks import PATIENCE, is_changing, is_unfinished, poll, statuses_in
from .tokens import with_tokens

_NO_SUCH_LIST = (400, 404, 410, 422)  # what the list under a made-up ID answers
_PASSING = (0, 401, 403, 408, 429, 502, 503, 504)  # another try may get another answer
_LISTED = 100  # keys, for each endpoint and reason
_ROUNDS = 3  # a delete that was refused may work once others have
_REFUSALS_IN_A_ROW = 50  # of one table, before its other rows are given up
_TIMEOUTS_IN_A_ROW = 8
_CHECKED_LEFTOVERS = 50  # of one table
_MOST_SEARCHES = 2000  # of one table: a list that cannot be paged shows a few rows each time
_GLANCE = Limit(pages=10, rows=1000, seconds=3.0)
_SEARCH = Limit(pages=2000, rows=100_000, seconds=60.0)
_SETTLING = 0.5  # seconds, for a server that deletes after it has answered
_CUT_SHORT = "clean-up was cut short"
_MAY_BE_OLD = "that run ended before it knew whether its create overwrites existing rows"
_UNPROVED = "it can no longer be shown to be that run's"


class Cleanup:
    """`earlier` says that the ledger is of a run that has ended. Its keys may be other rows' by
    now, so each row is proved again before it is deleted, and every list is searched."""

    def __init__(
        self,
        ledger: Ledger,
        client: Client,
        parallel: int,
        *,
        earlier: bool = False,
        trusting: bool = False,
        dry_run: bool = False,
    ) -> None:
        self.deleted: list[Entry] = []  # in a dry run, those that would be
        self.finished = False
        self.unsearched: dict[str, Table] = {}  # they may hold rows that the journal missed
        self._ledger = ledger
        self._client = client
        self._parallel = parallel
        self._earlier = earlier
        self._proves = earlier and not trusting
        self._dry_run = dry_run
        self._why: dict[str, str] = {}  # by entry: why it is still there
        self._done: dict[str, str] = {}  # by entry: what its DELETE answered
        self._proved: set[str] = set()
        self._final: set[str] = set()  # entries that another try would not help
        self._unanswered: set[str] = set()  # tables whose list another try may be able to read
        self._suspects: dict[str, set[str]] = defaultdict(set)  # keys, by the create
        self._refusals: Counter[str] = Counter()
        self._undeleting: set[str] = set()  # creates whose rows outlive a DELETE that succeeds
        self._unfinished: set[str] = set()  # entries for tasks that are still running
        self._restless: set[str] = set()  # creates with a row that was waited for in vain
        self._deletes_later = False  # a DELETE has answered 202
        self._timeouts = 0
        self._searched: dict[str, int] = {}  # tables read to their end, with the marked rows seen
        self._listed: dict[str, set[str]] = defaultdict(set)  # the keys in those, by the create

    async def run(self) -> None:
        ledger = self._ledger
        doubted = {*ledger.doubtful, *(name for name, _ in ledger.unknown)}
        tables = [t for t in ledger.tables.values() if t.listing and (t.marked or t.witnesses)]
        self._unanswered |= {t.name for t in tables if self._is_of_absent_user(t.user)}
        tables = [table for table in tables if self._client.named(table.user)]
        if not self._client.user.logs_in:  # a throwaway user sent what was refused without a login
            theirs = {table.endpoint for table in tables if table.user}
            tables = [table for table in tables if table.user or table.endpoint not in theirs]
        in_doubt = [t for t in tables if self._earlier or t.name in doubted]
        with contextlib.suppress(HaltError):
            await self._follow_tasks()
            await each(in_doubt, lambda table: self._search(table, _SEARCH), self._parallel)
            await self._delete_all()
            if not self._dry_run:
                await self._confirm([t for t in tables if not t.parent or t in in_doubt], in_doubt)
            await self._check_leftovers()
            for account in [entry for entry in ledger.entries.values() if entry.account]:
                await self._delete(account)
            self.finished = True

    def _is_of_absent_user(self, user: str) -> bool:
        """A throwaway user who cannot log in has been deleted, or has never been made."""
        is_throwaway = any(it.name == user for it in self._ledger.throwaways)
        return self._client.named(user) is None and not is_throwaway

    @property
    def worth_retrying(self) -> bool:
        """Whether `rubric cleanup` could still delete something."""
        left = any(entry.deletes or entry.id in self._unfinished for entry in self._left())
        return left or not self.finished or bool(self._unanswered)

    def leftovers(self) -> list[str]:
        ledger = self._ledger
        left: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for entry in self._left():
            table = ledger.tables[entry.table]
            why = self._why.get(entry.id, _CUT_SHORT) if entry.deletes else table.no_delete
            left[" ".join(table.noun) or "resource", table.endpoint, why].append(entry.key)
        lines = [
            f"{counted(len(keys), noun)} from {endpoint}, because {why}: {_some_of(keys)}"
            for (noun, endpoint, why), keys in left.items()
        ]
        unknown: Counter[tuple[str, str]] = Counter()
        for (name, why), count in ledger.unknown.items():
            table = ledger.tables[name]
            if not self._went_with_parent(table.parent) and not self._accounted_for(table, count):
                unknown[table.endpoint, why] += count
        lines += [
            f"whatever {counted(count, 'request')} to {endpoint} made: {why}"
            for (endpoint, why), count in unknown.items()
        ]
        lines += [
            f"perhaps rows from {endpoint}, which hold values that the run sent but not its mark: "
            + ", ".join(sorted(keys)[:_LISTED])
            for endpoint, keys in self._suspects.items()
        ]
        lines += [
            f"perhaps more rows from {endpoint}: only a few were read again after their DELETE"
            for endpoint in sorted(self._undeleting & {endpoint for _, endpoint, _ in left})
        ]
        if ledger.signing_up:
            lines.append(f"perhaps an account from {ledger.signing_up}: its sign-up was cut short")
        endpoints = {table.endpoint for table in self.unsearched.values()} - {e for e, _ in unknown}
        return lines + [
            f"perhaps rows from {endpoint} that gave no key: its list could not be read in full"
            for endpoint in sorted(endpoints)
        ]

    def _accounted_for(self, table: Table, count: int) -> bool:
        """Whether the list has shown what became of the creates that gave no key."""
        found = self._searched.get(table.name)
        return found is not None and (bool(table.deletes) or found >= count) and bool(found)

    def _left(self) -> Iterator[Entry]:
        would_go = {entry.id for entry in self.deleted} if self._dry_run else set()
        for entry in self._ledger.entries.values():
            can_be_seen = entry.read or self._ledger.tables[entry.table].listing
            unlikely = self._went_with_parent(entry.parent) or (entry.tentative and can_be_seen)
            if entry.id not in would_go and (entry.id in self._proved or not unlikely):
                yield entry

    def _went_with_parent(self, parent: str) -> bool:
        return bool(parent) and parent not in self._ledger.entries

    async def _follow_tasks(self) -> None:
        """A timed create that answered 202 left only its task. The row takes the task's place."""
        ledger, ends = self._ledger, time.monotonic() + PATIENCE

        async def follow(task: Entry) -> None:
            nonlocal ends
            table = ledger.tables[task.table]
            if table.task_result is None or task.read is None:
                return
            seconds, read = ends - time.monotonic(), loaded(task.read)
            with self._client.acting(self._client.named(task.user)):
                answer = await poll(self._client, read, table.endpoint, is_unfinished, seconds)
            key = table.task_result.source.read(answer.json(), answer.headers, {})
            rows = ledger.tables[table.task_result.table]
            if is_unfinished(answer):
                self._unfinished.add(task.id)
            elif is_key(key) and nameable(key) and digest(key) not in rows.before:
                ends = time.monotonic() + PATIENCE  # a queue that moves is waited for
                far = unguessable(ledger.serials, key)
                slots = dict.fromkeys(rows.slots, key)
                ledger.created(rows.entry(shown_key(key), slots, unguessable=far))
                ledger.deleted(task, check=False)

        tasks = [e for e in ledger.entries.values() if ledger.tables[e.table].task_result]
        await each(tasks, follow, self._parallel)

    async def _delete_all(self) -> None:
        parallel, tables = self._parallel, self._ledger.tables
        for _ in range(_ROUNDS):
            entries = reversed(self._ledger.entries.values())
            waiting = [entry for entry in entries if entry.deletes and entry.id not in self._final]
            waiting = [entry for entry in waiting if not entry.account]
            waiting.sort(key=lambda entry: -tables[entry.table].depth)
            before = len(self._ledger.entries)
            self._refusals.clear()
            for _, layer in groupby(waiting, lambda entry: tables[entry.table].depth):
                await each(list(layer), self._delete, parallel)
            if len(self._ledger.entries) == before and parallel == 1:
                return
            parallel = 1  # some servers fail only when writes overlap

    async def _delete(self, entry: Entry) -> None:
        is_refusing = self._refusals[entry.table] >= _REFUSALS_IN_A_ROW
        if is_refusing or self._timeouts >= _TIMEOUTS_IN_A_ROW:
            self._why.setdefault(entry.id, "clean-up gave up after the DELETEs before it failed")
            return
        if self._client.named(entry.user) is None:
            self._why[entry.id] = f"it belongs to {entry.user}, as whom Rubric could not log in"
            return
        if self._proves and entry.id not in self._proved and not await self._prove(entry):
            return
        if self._dry_run:
            self._final.add(entry.id)
            self.deleted.append(entry)
            return
        if await self._try_deletes(entry):
            return
        for unlock in entry.unlocks:
            exchange = await self._write(unlock, entry)
            if exchange and exchange.ok and await self._try_deletes(entry):
                return
            if await self._has_settled(entry) and await self._try_deletes(entry):
                return
        self._refusals[entry.table] += 1

    async def _has_settled(self, entry: Entry) -> bool:
        """Waits while a row is `stopping` or the like. Returns whether it was, and no longer is."""
        table, first = self._ledger.tables[entry.table], await self._send(entry.read, entry)

        def waits(answer: Exchange) -> bool:
            return any(map(is_changing, statuses_in(answer, table.noun)))

        if first is None or table.endpoint in self._restless or not waits(first):
            return False
        with self._client.acting(self._client.named(entry.user)):
            if waits(await poll(self._client, first.request, table.endpoint, waits, PATIENCE)):
                self._restless.add(table.endpoint)
        return table.endpoint not in self._restless

    async def _try_deletes(self, entry: Entry) -> bool:
        for delete in entry.deletes:
            exchange = await self._write(delete, entry)
            if exchange and (admin := await self._admin_for(entry, exchange.status)):
                exchange = await self._write(delete, entry.model_copy(update={"user": admin.name}))
            if exchange is None:
                self._why[entry.id] = "its DELETE needs a secret that the journal does not hold"
                continue
            answer = f"its {delete.method} answered {exchange.status or exchange.failure}"
            if exchange.failure is Failure.UNSENT:
                answer = f"its {delete.method} could not be sent"
            self._timeouts = self._timeouts + 1 if exchange.failure is Failure.TIMEOUT else 0
            if 200 <= exchange.status < 300 or exchange.status in (303, *GONE):
                self._note_deleted(entry, answer, really=exchange.status not in GONE)
                self._deletes_later |= exchange.status == 202
                return True
            if exchange.status == 302 and await self._is_gone(entry):
                self._note_deleted(entry, answer, really=True)
                return True
            self._why[entry.id] = answer
        return False

    async def _admin_for(self, entry: Entry, status: int) -> Identity | None:
        """Where a row's maker may not delete it. Its key must name that row for the admin too."""
        admin = self._client.admin
        if admin is None or admin.name == entry.user or status not in (401, 403, *GONE):
            return None
        if entry.account and not entry.read:  # its DELETE takes no key, and would hit the admin's
            return None
        if entry.unguessable:
            return admin
        read = await self._send(entry.read, entry.model_copy(update={"user": admin.name}))
        if read is None:
            return admin if status == 403 else None
        is_same = read.status == 200 and self._is_ours(self._ledger.tables[entry.table], read)
        return admin if is_same else None

    def _note_deleted(self, entry: Entry, answer: str, *, really: bool) -> None:
        self._refusals[entry.table] = 0
        self._done[entry.id] = answer
        self._ledger.deleted(entry)
        if really:
            self.deleted.append(entry)

    async def _prove(self, entry: Entry) -> bool:
        """For a row that an earlier run wrote down. A row that is gone leaves the ledger."""
        table = self._ledger.tables[entry.table]
        exchange = await self._send(entry.read, entry)
        if exchange and exchange.status in GONE:
            self._ledger.deleted(entry, check=False)
            return False
        if table.untried and not entry.unguessable:
            self._why[entry.id] = _MAY_BE_OLD
            self._final.add(entry.id)
            return False
        if entry.unguessable or (entry.parent in self._proved and not entry.read):
            self._proved.add(entry.id)
        elif exchange and exchange.status == 200:
            if self._is_ours(table, exchange):
                self._proved.add(entry.id)
        elif exchange:
            self._why[entry.id] = f"its read answered {exchange.status or exchange.failure}"
            self._refusals[entry.table] += 1
            return False
        elif self._is_unlisted(table, entry):
            self._ledger.deleted(entry, check=False)
            return False
        if entry.id not in self._proved:
            self._why[entry.id] = _UNPROVED
            self._final.add(entry.id)
        return entry.id in self._proved

    def _is_unlisted(self, table: Table, entry: Entry) -> bool:
        """Whether its create's lists were read to their ends, and none has its key."""
        keys = self._listed.get(table.endpoint)
        return keys is not None and entry.key not in keys and not self.unsearched

    def _is_ours(self, table: Table, read: Exchange) -> bool:
        body = read.json()
        rows = [body, *(row for _, row in entities(body, table.noun))]
        return any(self._is_marked(table, row) or self._is_as_written(table, row) for row in rows)

    def _is_marked(self, table: Table, row: Json) -> bool:
        is_ours = self._ledger.serials.is_ours
        return any(name in table.marked and is_ours(value) for name, _, value in values_of(row))

    def _is_as_written(self, table: Table, row: Json) -> bool:
        """For a row with no mark: it holds values that the run wrote, wherever it shows them."""
        known = [
            digest(*table.noun, name, value) in self._ledger.written
            for name, _, value in values_of(row)
            if name in table.witnesses and not isinstance(value, bool)
        ]
        return any(known) and known.count(True) >= known.count(False)

    async def _search(self, table: Table, limit: Limit) -> int:
        """Enters the rows that a table's list shows with the run's mark. Returns the new ones."""
        assert table.listing
        if self._went_with_parent(table.parent) and not self._earlier:
            return 0
        with self._client.acting(self._reader(table)):
            listed = await read_list(self._client, table.listing, limit)
        self.unsearched.pop(table.name, None)
        self._unanswered.discard(table.name)
        if limit is _SEARCH and not (listed and listed.complete) and not table.parent:
            await self._note_unsearched(table, listed)
        before, found, new = set(table.before), 0, 0
        for row in listed.rows if listed else ():
            if digest(key_of(row)) in before or is_tombstone(row):
                continue
            if self._is_marked(table, row):
                found += 1
                new += await self._enter(table, row)
            elif self._proves and self._is_as_written(table, row):
                self._vouch(table, row)
        if listed and listed.complete:
            self._searched[table.name] = max(found, self._searched.get(table.name, 0))
            entries = (entry for row in listed.rows for entry in self._candidates(table, row))
            self._listed[table.endpoint].update(e.key for e in entries if self._proves)
        return new

    async def _note_unsearched(self, table: Table, listed: Listed | None) -> None:
        """A list that is as whole as it will ever be is no reason to keep the journal."""
        assert table.listing
        endpoint, status = table.listing.endpoint, listed.refusal if listed else None
        if listed is None:
            request = loaded(table.listing.request)
            status = (await self._client.send(request, endpoint, self._reader(table))).status
        under_an_id = listed is None and "{" in endpoint
        if under_an_id and status in _NO_SUCH_LIST:
            return
        self.unsearched[table.name] = table
        if table.deletes and (status in _PASSING or (status == 500 and not under_an_id)):
            self._unanswered.add(table.name)

    def _reader(self, table: Table) -> Identity | None:
        """A list that refuses the main user is read by whoever stands in for them."""
        return self._client.named(table.user) if table.user else None

    def _vouch(self, table: Table, row: Json) -> None:
        """An unmarked row counts only if the journal holds its key too."""
        for entry in self._candidates(table, row):
            if entry.id in self._ledger.entries:
                self._proved.add(entry.id)
            elif entry.id not in self._done and not table.secret_keys:
                self._suspects[table.endpoint].add(entry.key)
            return

    async def _enter(self, table: Table, row: Json) -> bool:
        ledger, candidates = self._ledger, list(self._candidates(table, row))
        if self._is_of_another_user(table, candidates):
            return False
        entry = next((e for e in candidates if e.id in ledger.entries or e.id in self._done), None)
        entry = entry or await self._readable(table, candidates)
        if entry is None:
            return False
        if self._proves and table.untried and not entry.unguessable:
            self._why[entry.id] = _MAY_BE_OLD
            self._final.add(entry.id)
            ledger.created(entry)
            return False
        self._proved.add(entry.id)
        if entry.id in ledger.entries:
            return False
        if entry.id in self._done:
            self._why[entry.id] = f"{self._done[entry.id]}, but it is still listed"
            self._final.add(entry.id)
        ledger.created(entry)
        return entry.id not in self._final

    def _is_of_another_user(self, table: Table, candidates: list[Entry]) -> bool:
        """A list that users share shows each of them the others' rows too."""
        for user in self._client.users if len(self._client.users) > 1 else ():
            theirs = (it.model_copy(update={"user": user.name}).id for it in candidates[:1])
            if user.name != table.user and any(it in self._ledger.entries for it in theirs):
                return True
        return False

    async def _readable(self, table: Table, candidates: list[Entry]) -> Entry | None:
        """The first key that no read shows to be another row's."""
        if all(rule.proved for rule in table.keys.values()):
            return candidates[0] if candidates else None
        for entry in candidates:
            exchange = await self._send(entry.read, entry)
            if exchange is None or entry.unguessable or exchange.status >= 500:
                return entry
            if exchange.status == 200 and self._is_ours(table, exchange):
                return entry
            if exchange.status == 200 and not _shows_any(table, exchange):
                return entry if entry is candidates[0] else None
        return None

    def _candidates(self, table: Table, row: Json) -> Iterator[Entry]:
        """The entries that a listed row could be, likeliest first."""
        fields = fields_of(row, "listed", ()) | linked_key(row, table.noun, ())

        def ranked(rule: KeyRule) -> list[Json]:
            need = Need((), rule.parameter, pattern=rule.pattern)
            names = key_fields(need, table.noun, fields, rule.numeric)
            names = [rule.proved] if rule.proved in fields else names
            return [fields[n].value for n in names if nameable(fields[n].value, rule.pattern)]

        options = {slot: ranked(rule) for slot, rule in table.keys.items()}
        if not options:  # no request takes its key, so any of its values may stand for it
            shown = {shown_key(held.value) for held in fields.values()}
            known = (e for e in self._ledger.entries.values() if e.table == table.name)
            key = shown_key(key_of(row))
            unknown = Entry(table=table.name, key=key, user=table.user, parent=table.parent)
            yield next((entry for entry in known if entry.key in shown), unknown)
        for index in range(min(map(len, options.values()), default=0))[:3]:
            slots = {slot: values[index] for slot, values in options.items()}
            key = next(iter(slots.values()))
            far = unguessable(self._ledger.serials, key)
            yield table.entry(shown_key(key), slots, unguessable=far)

    async def _confirm(self, tables: list[Table], in_doubt: list[Table]) -> None:
        """Looks whether what was deleted is gone, and deletes what only now comes into view."""
        for entries in self._ledger.deleted_last.values():
            for entry in entries:
                self._done.setdefault(entry.id, "its DELETE succeeded")
        still_there = set(self._ledger.entries)
        looks = int(PATIENCE / _SETTLING) if self._deletes_later else 1
        for settled in (*[False] * looks, True):
            for table in tables:
                for _ in range(_MOST_SEARCHES):
                    if not await self._search(table, _SEARCH if table in in_doubt else _GLANCE):
                        break
                    await self._delete_all()
            await self._read_deleted()
            back = [e for e in self._ledger.entries.values() if e.id not in still_there]
            if settled or not back:
                return
            await anyio.sleep(_SETTLING)
            for entry in (entry for entry in back if entry.id in self._done):
                self._ledger.deleted(entry)

    async def _read_deleted(self) -> None:
        """For tables with no list, or with one that shows only some of its rows."""
        ledger = self._ledger
        for name, entries in list(ledger.deleted_last.items()):
            table = ledger.tables[name]
            if name in self._searched or self._went_with_parent(table.parent):
                continue
            for entry in list(entries):
                read = await self._send(entry.read, entry)
                if read and read.status == 200 and self._is_alive(table, read, entry):
                    self._why[entry.id] = f"{self._done[entry.id]}, but it can still be read"
                    self._final.add(entry.id)
                    self._proved.add(entry.id)
                    self._undeleting.add(table.endpoint)
                    ledger.created(entry)

    def _is_alive(self, table: Table, read: Exchange, entry: Entry) -> bool:
        for _, row in entities(read.json(), table.noun):
            # An endpoint that only repeats the key in its path has nothing stored.
            kept = {name: v for name, _, v in values_of(row) if folded(v) != folded(entry.key)}
            if self._is_marked(table, kept) and not is_tombstone(row):
                return True
        return False

    async def _check_leftovers(self) -> None:
        """A row that could not be deleted may have gone with another, or never have been stored."""
        by_table: dict[str, list[Entry]] = defaultdict(list)
        for entry in self._ledger.entries.values():
            if entry.read and entry.id not in self._final and not entry.account:
                by_table[entry.table].append(entry)

        async def check(entry: Entry) -> None:
            exchange = await self._send(entry.read, entry)
            if exchange and exchange.status in GONE:
                self._ledger.deleted(entry, check=False)
            elif exchange and exchange.status == 200 and not self._earlier:
                self._proved.add(entry.id)  # so it has not gone with its parent

        for entries in by_table.values() if self._timeouts < _TIMEOUTS_IN_A_ROW else ():
            for start in range(0, len(entries), _CHECKED_LEFTOVERS):
                some = entries[start : start + _CHECKED_LEFTOVERS]
                await each(some, check, self._parallel)
                if all(entry.id in self._ledger.entries for entry in some):
                    break

    async def _is_gone(self, entry: Entry) -> bool:
        exchange = await self._send(entry.read, entry)
        return exchange is not None and exchange.status in GONE

    async def _send(self, request: StoredTemplate | None, entry: Entry) -> Exchange | None:
        owner = self._client.named(entry.user)
        if request is None or owner is None or MASK in request.model_dump_json():
            return None
        endpoint = self._ledger.tables[entry.table].endpoint
        return await self._client.send(loaded(request), endpoint, owner)

    async def _write(self, stored: StoredTemplate, entry: Entry) -> Exchange | None:
        if MASK in stored.model_dump_json():
            return None
        table = self._ledger.tables[entry.table]
        request = renewed(loaded(stored), self._ledger.serials)
        if table.tokens and (read := await self._send(entry.read, entry)):
            request = with_tokens(request, table.tokens, read)
        return await self._client.send(request, table.endpoint, self._client.named(entry.user))


def _some_of(keys: list[str]) -> str:
    if len(keys) > _LISTED:
        keys = [*keys[:_LISTED], "…"]
    return ", ".join(keys)


def _shows_any(table: Table, read: Exchange) -> bool:
    """Whether a read shows the fields in which a mark would stand."""
    rows = [row for _, row in entities(read.json(), table.noun)]
    return any(name in table.marked for row in rows for name, _, _ in values_of(row))
