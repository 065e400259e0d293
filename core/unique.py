"""Values that differ for each serial number, so that the thousandth create is not a 409."""

from dataclasses import dataclass
from typing import Literal

_LOWER = str.maketrans("0123456789", "ghijkmnpqr")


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
        if self.style == "integer":
            return self.low + serial % self.span
        if self.style == "uuid":
            digits = f"{serial % 16**20:020x}"
            return f"{digits[:8]}-7ab1-4c0d-9e57-{digits[8:]}"
        if self.style == "digits":
            return f"{self.prefix}{serial % 10**self.width:0{self.width}d}{self.suffix}"
        middle = f"{serial % 16**self.width:0{self.width}x}"
        if self.style != "hex":
            middle = middle.translate(_LOWER)
        return f"{self.prefix}{middle.upper() if self.style == 'upper' else middle}{self.suffix}"
