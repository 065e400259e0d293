"""Values that differ for each serial number, so that the thousandth create is not a 409."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

_UUID = "%08x-7ab1-4c0d-9e57-%012x"
_LETTERS = {
    "lower": str.maketrans("0123456789abcdef", "ghijkmnpqrabcdef"),
    "upper": str.maketrans("0123456789abcdef", "GHIJKMNPQRABCDEF"),
}


@dataclass(frozen=True)
class Unique:
    """Distinct for as many consecutive serials as `width` (or `span`, for integers) can hold."""

    style: Literal["hex", "digits", "lower", "upper", "uuid", "integer"] = "hex"
    prefix: str = ""
    suffix: str = ""
    width: int = 10
    low: int = 1_000_000_000
    span: int = 1_000_000_000

    def value(self, serial: int) -> str | int:
        return self.maker()(serial)

    def maker(self) -> Callable[[int], str | int]:
        """`value`, for a caller that needs one for each request."""
        low, span, prefix, suffix = self.low, self.span, self.prefix, self.suffix
        if self.style == "integer":
            return lambda serial: low + serial % span
        if self.style == "uuid":
            return lambda serial: _UUID % divmod(serial % 16**20, 16**12)
        digits = f"%0{self.width}{'d' if self.style == 'digits' else 'x'}"
        count = (10 if self.style == "digits" else 16) ** self.width
        if letters := _LETTERS.get(self.style):
            return lambda serial: prefix + (digits % (serial % count)).translate(letters) + suffix
        form = prefix.replace("%", "%%") + digits + suffix.replace("%", "%%")
        return lambda serial: form % (serial % count)
