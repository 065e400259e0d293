"""What one kind has to do with another: references, parents, members and refunds."""

from support.tiny import fields

from .shapes import Refusal, array


class NoLink:
    prefix, keys, fields, required = "", {}, {}, ()

    def scope(self, call):
        return {}

    def resolved(self, call, body):
        return dict(body)

    def holders(self, target):
        return []

    def after_write(self, row):
        pass

    def before_row_goes(self, row):
        pass

    def before_target_goes(self, target):
        pass


class Linked(NoLink):
    """Each row of `source` names some rows of `target`."""

    def __init__(self, traits, source, target):
        self._traits, self._source, self._target = traits, source, target
        source.link = target.dependants = self
        self._owner = f"{source.kind.noun}_id"  # where a member shows whose it is
        key = {name: part for name, part in target.key_schema.items() if name != "example"}
        self._field, schema = {
            "list": (f"{target.parameter}s", array(key, minItems=int(traits.required))),
            "nested": (target.kind.noun, fields(self._inner, **{self._inner: key})),
        }.get(traits.form, (target.parameter, key))
        if traits.effect == "takes over" and source.kind.candid:
            schema["description"] = f"These {target.plural} are moved to this {source.kind.noun}"
        if traits.form == "path":
            self.prefix, self.keys = target.item, {target.parameter: target.key_schema}
        else:
            self.fields, self.required = {self._field: schema}, [self._field] * traits.required
        self._link_old_rows()

    @property
    def _inner(self):
        return "name" if self._target.kind.named else "id"

    def _link_old_rows(self):
        rows, keys = list(self._source.table.rows.values()), list(self._target.table.rows)
        for number, row in enumerate(rows):
            if self._traits.effect == "takes over":
                row[self._field] = keys[number :: len(rows)]
            elif self._traits.effect == "settles":
                row[self._field] = self._written(keys[1:2])  # the other orders are still open
            else:
                row[self._field] = self._written([keys[number % 2]])
            self.after_write(row)

    def _written(self, keys):
        form = self._traits.form
        return keys if form == "list" else {self._inner: keys[0]} if form == "nested" else keys[0]

    def _named_by(self, values):
        if self._field not in values:
            return []
        value, form = values[self._field], self._traits.form
        return value if form == "list" else [value[self._inner] if form == "nested" else value]

    def _existing(self, given, status):
        if (row := self._target.table.find(given)) is None:
            raise Refusal(status, f"{self._field}: {self._target.kind.noun} not found")
        return self._target.table.key_of(row)

    def scope(self, call):
        return {self._field: self._existing(call.path[self._field], 404)} if self.prefix else {}

    def resolved(self, call, body):
        keys = [self._existing(given, 422) for given in self._named_by(body)]
        return body | ({self._field: self._written(keys)} if keys else {}) | self.scope(call)

    def targets(self, row):
        rows = self._target.table.rows
        return [rows[key] for key in self._named_by(row) if key in rows]

    def holders(self, target):
        """The rows that refer to this one."""
        key, rows = self._target.table.key_of(target), self._source.table.rows.values()
        members = self._traits.effect == "takes over"
        return [] if members else [row for row in rows if key in self._named_by(row)]

    def after_write(self, row):
        for target in self.targets(row):
            if self._traits.effect == "takes over":
                target[self._owner] = self._source.table.key_of(row)
            elif self._traits.effect == "settles":
                target["state"] = "refunded" if self._source.kind.noun == "refund" else "cancelled"

    def before_row_goes(self, row):
        if self._traits.effect == "takes over":
            key, members = self._source.table.key_of(row), self._target.table.rows.values()
            for member in [it for it in members if it.get(self._owner) == key]:
                member[self._owner] = None
                if self._traits.cascade:
                    self._target.remove(member)

    def before_target_goes(self, target):
        for row in self.holders(target):
            if not self._traits.cascade:
                raise Refusal(409, f"it still has {self._source.plural}")
            self._source.remove(row)
