"""The two ways in which a request can fail without the program being at fault."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message says what was wrong and what would be right."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field = field
        self.message = message

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class CalculationError(RuntimeError):
    """A calculation on valid input gave no trustworthy answer, such as an SCF that did not converge."""


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
