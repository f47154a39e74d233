"""This feature's routers, as the server includes them."""

from mitostudy.results import api, pages

ROUTERS = [api.api, pages.pages]
