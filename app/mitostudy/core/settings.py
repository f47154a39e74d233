"""The MITOSTUDY_* environment variables."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AnyUrl, DirectoryPath, HttpUrl, SecretStr, UrlConstraints, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from mitostudy.errors import InputError

SmtpUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["smtp", "smtps", "smtp+plain"], host_required=True)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MITOSTUDY_", env_ignore_empty=True, frozen=True)

    data: Path = Path("mitostudy-data")
    database_url: str | None = None
    public_url: HttpUrl | None = None
    import_folder: DirectoryPath | None = None
    weights_folder: DirectoryPath | None = None
    smtp_url: SmtpUrl | None = None
    mail_from: str = "Mitostudy <mitostudy@localhost>"
    metrics_token: SecretStr | None = None
    log_format: Literal["text", "json"] = "text"

    @field_validator("database_url")
    @classmethod
    def _with_our_driver(cls, url: str | None) -> str | None:
        if url is None:
            return None
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("it must begin with postgresql://; leave it unset for SQLite")
        url = f"postgresql+psycopg://{rest}"
        try:
            make_url(url)
        except (ArgumentError, ValueError):
            raise ValueError("it must look like postgresql://user:password@host:5432/database") from None
        return url

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data.resolve() / 'mitostudy.sqlite'}"

    @property
    def address_file(self) -> Path:
        """Where the server notes its address, for the links of other processes when no public URL is set."""
        return self.data / "address"

    def link(self, path: str) -> str:
        """The full address of a page. It never comes from a request, whose Host header the sender chooses."""
        if self.public_url:
            return str(self.public_url).rstrip("/") + path
        return (self.address_file.read_text() if self.address_file.exists() else "http://localhost:8000") + path

    def folder(self, name: str) -> Path:
        """A folder of the file store, made when first asked for."""
        folder = self.data.resolve() / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder


@cache
def settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise InputError(f"MITOSTUDY_{str(first['loc'][0]).upper()} cannot be used: {reason}.") from None
