"""Erasing a person: their name and address go, and their marks stay under their codes."""

from mitostudy.accounts.gate import api_router

api = api_router("People")
