"""This feature's routers, as the server includes them."""

from mitostudy.transfer.imports import api, pages

ROUTERS = [api.api, pages.pages]
