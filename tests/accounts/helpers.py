import pytest

from support.clients import Client

on_both_databases = pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])


def who(client, **options):
    return client.get("/api/v1/me", **options).json().get("email")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def script(client, **wanted):
    """A client that has a new API token of this person's, and nothing else."""
    holder = Client()
    holder.headers.update(bearer(client.ok("POST", "/account/tokens", wanted)["token"]))
    return holder


def browser_at(address):
    client = Client()
    client._transport.client = (address, 50000)
    return client


def ready_to_change(client):
    """After signing in through a page."""
    client.headers["X-CSRF-Token"] = client.ok("GET", "/session")["csrf"]
    return client
