"""This feature's routers, as the server includes them."""

from fastapi import APIRouter

ROUTERS: list[APIRouter] = []
