"""The types that requests are checked against, so that neither database is handed what it cannot store."""

from typing import Annotated

from email_validator import EmailNotValidError, validate_email
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from mitostudy.errors import InputError


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("This holds a character that cannot be stored. Type it again.")
    return text


def _one_line(text: str) -> str:
    return " ".join(text.split())


Id = Annotated[int, Field(ge=1, lt=2**31)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_storable),
    AfterValidator(_one_line),
]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000), AfterValidator(_storable)]
Document = Annotated[str, StringConstraints(max_length=50_000), AfterValidator(_storable)]
Token = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True)


def email_address(text: str, field: str = "email") -> str:
    """An address as it is stored and compared. Nothing is looked up."""
    try:
        return validate_email(text.strip(), check_deliverability=False, test_environment=True).normalized.lower()
    except EmailNotValidError as error:
        raise InputError(f"“{text.strip()[:100]}” is not an email address. {error}", field) from None
