"""Refusals that depend on what is stored, and the RFC 9457 form in which every error is reported."""

from http import HTTPStatus
from operator import not_

from pydantic import BaseModel, Field

from polyrdm.errors import InputError


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The field, what was wrong, and what would be right")
    field: str | None = None
    reason: str | None = Field(None, description="The detail without its field and override")
    override: str | None = Field(None, description="The flag that would lift the refusal")
    atoms: list[int] = Field([], exclude_if=not_, description="The first hundred of any that are at fault")
    frame: int = Field(0, exclude_if=not_, description="Of the structure, in which they are")

    @classmethod
    def of(cls, status: int, reason: str, field: str | None = None, override: str | None = None) -> Problem:
        reason, field = _printable(reason), field and _printable(field)
        detail = str(InputError(field, reason, override)) if field else reason
        title = HTTPStatus(status).phrase
        return cls(title=title, status=status, detail=detail, field=field, reason=reason, override=override)

    @classmethod
    def refusing(cls, error: InputError) -> Problem:
        problem = cls.of(getattr(error, "status", 422), error.reason, error.field, error.override)
        return problem.model_copy(update={"atoms": error.atoms[:100], "frame": error.frame})


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class NotFound(InputError):
    status = 404


class Conflict(InputError):
    status = 409


class Gone(InputError):
    """A file has expired or is damaged."""

    status = 410


class Busy(InputError):
    status = 429


class NoSpace(InputError):
    status = 507


class TurnedAway(InputError):
    """This process may not use the registry."""
