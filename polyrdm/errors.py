"""The two ways in which a request can fail without the program being at fault."""

from collections.abc import Iterable, Mapping
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. `reason` says what was wrong with `field` and what would be right.

    `override` names the flag that would lift the refusal, which each interface spells in its own way.
    `atoms` are any that are at fault, in that `frame` of a structure.
    """

    def __init__(
        self, field: str, reason: str, override: str | None = None, atoms: Iterable[int] = (), frame: int = 0
    ) -> None:
        super().__init__(field, reason, override)
        self.field, self.reason, self.override = field, reason, override
        self.atoms, self.frame = list(map(int, atoms)), int(frame)

    @property
    def message(self) -> str:
        return self.reason + (
            f'; to go on all the same, set "{self.override}": true' if self.override else ""
        )

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"

    @classmethod
    def described(cls, fault: Mapping[str, Any]) -> InputError:
        """One of pydantic's findings, without the input itself, which may be huge."""
        location, cause = fault["loc"], fault.get("ctx", {}).get("error")
        message = str(cause) if isinstance(cause, Exception) else fault["msg"]
        if isinstance(cause, InputError):
            location, message = (*location, cause.field), cause.message
        if fault["type"] == "extra_forbidden":
            message = "there is no such field; check its spelling"
        if fault.get("ctx", {}).get("pattern") == NAME_PATTERN:
            message = "a name is a letter or digit, and then any of A-Z, a-z, 0-9, _, ., + and -"
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in location)
        return cls(field.removeprefix(".") or "input", message)


class CalculationError(RuntimeError):
    """A calculation on valid input gave no trustworthy answer, such as an SCF that did not converge."""


NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$"


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
