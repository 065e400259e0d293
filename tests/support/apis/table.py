"""The rows of one kind, and their keys."""

import re
from itertools import count
from random import Random
from uuid import UUID

# The first is also the document's example, as it is when examples are copied from a live server.
NAMES = ("general", "default", "admin", "test", "main", "sample", "demo", "public")
EVENTS = ("welcome", "receipt", "reminder", "farewell")


class Table:
    def __init__(self, kind, seed):
        self.kind = kind
        self.key_field = f"{kind.noun}_id" if kind.key_field == "prefixed" else kind.key_field
        self.numeric = not kind.named and kind.keys != "uuid"
        self.rows = {}  # by key, oldest first
        self._random = Random(f"{kind.noun} {seed}")
        self._serials = count(0 if kind.keys == "from 0" else 1)
        for number in range(kind.rows):
            self.insert(self._old_row(number))
        if kind.keys == "lowest free" and kind.rows > 3:
            del self.rows[3]

    def _old_row(self, number):
        name = NAMES[number] if number < len(NAMES) else f"{self.kind.noun}-{number}"
        row = {"name": name, "text": f"Written by a person, {number}", "state": "open"}
        if self.kind.upsert == "enum":
            row["event"] = EVENTS[number]
        if self.kind.upsert == "optional":
            row["source"] = f"import-{number}"
        if self.kind.default_flag:
            row["is_default"] = number == 1
        return row

    def insert(self, values):
        key = self._new_key(values)
        self.rows[key] = {self.key_field: key} | values
        return self.rows[key]

    def key_of(self, row):
        return self.parse(row[self.key_field])

    def find(self, given):
        return self.rows.get(self.parse(given))

    def parse(self, given):
        text, parsing = str(given), self.kind.parsing
        if not self.numeric:
            return text.lower() if parsing == "case-folded" else text
        if parsing == "lenient":  # as `parseInt` does
            found = re.match(r"\s*[+-]?[0-9]{1,400}", text)
        else:
            found = re.fullmatch(r"-?[0-9]{1,400}", text)
        if not found:
            return None
        return int(found[0]) % 2**32 if parsing == "32 bits" else int(found[0])

    def _new_key(self, values):
        if self.kind.named:
            return self.parse(values["name"])
        if self.kind.keys == "uuid":
            return str(UUID(int=self._random.getrandbits(128), version=4))
        if self.kind.keys == "max+1":
            return max(self.rows, default=0) + 1
        if self.kind.keys == "lowest free":
            return next(key for key in count(1) if key not in self.rows)
        return next(self._serials)
