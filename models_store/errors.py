"""Refusals that depend on what is stored, and the RFC 9457 form in which every error is reported."""

from http import HTTPStatus

from pydantic import BaseModel, Field

from polyrdm.errors import InputError


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The field, what was wrong, and what would be right")
    field: str | None = None

    @classmethod
    def of(cls, status: int, detail: str, field: str | None = None) -> "Problem":
        printable = detail.encode(errors="backslashreplace").decode()
        return cls(title=HTTPStatus(status).phrase, status=status, detail=printable, field=field)

    @classmethod
    def refusing(cls, error: InputError) -> "Problem":
        return cls.of(getattr(error, "status", 422), str(error), error.field)


class NotFound(InputError):
    status = 404


class Conflict(InputError):
    status = 409


class Gone(InputError):
    """A file has expired or is damaged."""

    status = 410


class Busy(InputError):
    status = 429
