"""This feature's routers, as the server includes them."""

from mitostudy.labelsets import api, pages

ROUTERS = [api.api, pages.pages]
