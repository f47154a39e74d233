"""The MITOSTUDY_* environment variables."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AnyUrl,
    DirectoryPath,
    Field,
    HttpUrl,
    SecretStr,
    UrlConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from mitostudy.errors import InputError

SmtpUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["smtp", "smtps", "smtp+plain"], host_required=True)]
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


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
    sign_in_hours: Annotated[int, Field(ge=1, le=90 * 24)] = 14 * 24
    # Not a URL type, which would add a slash: tokens must name the issuer exactly as it is written here.
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    # Completes "Sign in with …".
    oidc_name: str = "single sign-on"
    # Separated by commas. For a provider that vouches for these addresses without sending `email_verified`.
    oidc_trusted_domains: str = ""

    @field_validator("public_url")
    @classmethod
    def _without_a_path(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and (url.path != "/" or url.query or url.fragment or url.username):
            raise ValueError("it must look like https://mitostudy.example.org, with no path")
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _encrypted(cls, issuer: str | None) -> str | None:
        if issuer and not (issuer.startswith("https://") or HttpUrl(issuer).host in LOOPBACK):
            raise ValueError("it must begin with https://")
        if issuer and "/.well-known/" in issuer:
            raise ValueError("give the issuer, which ends before /.well-known/")
        return issuer

    @field_validator("oidc_client_id")
    @classmethod
    def _with_its_issuer(cls, client_id: str | None, info: ValidationInfo) -> str | None:
        if (client_id is None) != (info.data.get("oidc_issuer") is None):
            raise ValueError("single sign-on needs both it and MITOSTUDY_OIDC_ISSUER")
        return client_id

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
        except ArgumentError, ValueError:
            raise ValueError("it must look like postgresql://user:password@host:5432/database") from None
        return url

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data.resolve() / 'mitostudy.sqlite'}"

    @property
    def is_https(self) -> bool:
        return self.public_url is not None and self.public_url.scheme == "https"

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
