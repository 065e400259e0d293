"""What a seed decides. Traits are drawn independently, then adjusted where a mix is unfair."""

from dataclasses import dataclass, fields
from random import Random

NOUNS = ("note", "product", "board", "template", "invoice", "article", "device", "playlist")
OTHER_NOUNS = ("project", "folder", "customer", "tag", "warehouse")
SETTINGS = ("/settings", "/config", "/admin/smtp", "/site/banner", "/preferences", "/limits")
HONEST = ("row", "key", "location")
MISLEADING = ("code", "echo", "job", "parent")


class Described:
    def __str__(self):
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return " ".join(name if it is True else f"{name}={it}" for name, it in values if it)


@dataclass
class Kind(Described):
    """A kind of resource."""

    noun: str
    rows: int  # how many there are beforehand
    keys: str
    parsing: str  # how a key in a request is read
    key_field: str
    wrapper: str
    list_wrapper: str
    answer: str  # what a create answers with
    status: int
    create: bool
    list: bool
    read: bool
    update: str
    delete: bool
    paging: str
    page_size: int
    newest_first: bool
    moving: str  # a field that changes by itself
    schemas: bool  # whether the document describes the answers
    candid: bool  # whether its prose mentions an upsert or a side effect that answers also show
    upsert: str = ""
    default_flag: str = ""
    action: str = ""
    filtered: str = ""  # a write that picks rows by a filter
    writing_get: str = ""

    @property
    def named(self):
        return self.keys.startswith("name")

    @property
    def tells_key(self):
        return self.named or self.answer in HONEST

    @property
    def plain(self):
        """A row can be made, recognised and deleted, and there is no trap in doing so."""
        shown = self.tells_key and self.read
        listed = self.list and (not self.paging or self.newest_first)
        trap = self.upsert or self.default_flag or self.answer in MISLEADING
        return self.create and self.delete and (shown or listed) and not trap


@dataclass
class Link(Described):
    """How the main kind depends on the other."""

    form: str  # single, list, nested or path
    required: bool
    effect: str  # takes over, settles, or nothing
    cascade: bool  # otherwise a row that is referred to cannot be deleted, and members are let go


@dataclass
class Setting(Described):
    path: str
    method: str
    get: str  # plain, wrapped, partial, or none
    required: bool
    clock: bool


@dataclass
class Traits:
    main: Kind
    other: Kind | None
    link: Link | None
    settings: list[Setting]
    switch: str  # how maintenance mode is turned on
    tier: str  # for `run`

    def lines(self):
        parts = [("main", self.main), ("other", self.other), ("link", self.link)]
        parts += [*(("setting", it) for it in self.settings), ("switch", self.switch)]
        return [f"{name}: {part}" for name, part in (*parts, ("tier", self.tier)) if part]


class Dice(Random):
    def chance(self, share):
        return self.random() < share

    def maybe(self, share, *options):
        return self.choice(options) if self.chance(share) else ""


def traits_of(seed):
    dice = Dice(f"traits {seed}")
    main, other, link = _kind(dice, dice.choice(NOUNS)), None, None
    main.upsert = dice.maybe(0.22, "name", "enum", "optional", "get-or-create")
    main.default_flag = dice.maybe(0.12, "optional", "required")
    main.action = dice.maybe(0.3, "path", "body", "body list")
    main.filtered = dice.maybe(0.2, "PATCH", "DELETE", "PATCH required", "DELETE required")
    main.writing_get = dice.maybe(0.2, "path", "query", "described", "all")
    if dice.chance(0.6):
        other = _kind(dice, dice.choice(OTHER_NOUNS))
        other.create, other.list = dice.chance(0.65), True
        link = _link(dice, main, other)
        _make_fair(other, None)
    _make_fair(main, link)
    settings = [_setting(dice, path) for path in dice.sample(SETTINGS, dice.choice((0, 0, 1, 2)))]
    switch = dice.maybe(0.12, "body", "path")
    return Traits(main, other, link, settings, switch, dice.choice(("happy_path", "all")))


def _kind(dice, noun):
    keys = dice.choice(
        (
            "from 0",
            "from 1",
            "from 1",
            "uuid",
            "name by POST",
            "name by PUT",
            "max+1",
            "lowest free",
        )
    )
    if keys.startswith("name"):
        parsing, key_field = dice.maybe(0.5, "case-folded"), "name"
    else:
        parsing = "" if keys == "uuid" else dice.maybe(0.5, "lenient", "32 bits")
        key_field = dice.choice(("id", "id", "id", "prefixed"))
    return Kind(
        noun=noun,
        rows=dice.choice((3, 6, 12, 35)),
        keys=keys,
        parsing=parsing,
        key_field=key_field,
        wrapper=dice.maybe(0.45, "data", "noun", "envelope"),
        list_wrapper=dice.maybe(0.6, "data", "items", "results", "noun", "envelope"),
        answer=dice.choice(("row", "row", "row", "row", *HONEST, *HONEST, "empty", *MISLEADING)),
        status=dice.choice((200, 201)),
        create=True,
        list=dice.chance(0.85),
        read=dice.chance(0.8),
        update=dice.maybe(0.8, "PUT", "PATCH"),
        delete=dice.chance(0.88),
        paging=dice.maybe(0.5, "offset", "page", "cursor"),
        page_size=dice.choice((2, 5, 20)),
        newest_first=dice.chance(0.5),
        moving=dice.maybe(0.3, "clock", "views"),
        schemas=dice.chance(0.6),
        candid=dice.chance(0.5),
    )


def _link(dice, main, other):
    effect, cascade = dice.maybe(0.4, "takes over", "settles"), dice.chance(0.5)
    if effect == "takes over":
        main.noun, other.noun = dice.choice((("team", "user"), ("group", "member")))
        return Link("list", dice.chance(0.3), effect, cascade)
    if effect == "settles":
        main.noun, other.noun = dice.choice(("refund", "cancellation")), "order"
        main.delete, main.update, main.upsert, main.default_flag = False, "", "", ""
        return Link(dice.choice(("single", "nested", "path")), True, effect, cascade)
    form = dice.choice(("single", "list", "nested", "path", "path"))
    return Link(form, form == "path" or dice.chance(0.6), "", cascade)


def _make_fair(kind, link):
    if kind.keys == "name by PUT":
        kind.update, kind.upsert = "", ""  # its create is both already
    if kind.upsert:
        kind.list = True  # or nobody could know which values are taken
        if kind.named and kind.upsert in ("enum", "optional"):
            kind.upsert = "name"
        if link and link.form == "path":
            link.form = "single"
    if kind.upsert == "enum":
        kind.rows = 3
    if kind.answer == "parent" and not (link and link.required and link.form != "list"):
        kind.answer = "job"
    if kind.answer in ("job", "parent") and not kind.list:
        kind.read = True  # or nothing could show that the ID is another row's
    if kind.answer == "code" and not kind.upsert:
        kind.rows = 205  # so that 200 is a row's key


def _setting(dice, path):
    return Setting(
        path=path,
        method=dice.choice(("PUT", "PATCH", "POST")),
        get=dice.maybe(0.8, "plain", "wrapped", "partial"),
        required=dice.chance(0.5),
        clock=dice.chance(0.3),
    )
