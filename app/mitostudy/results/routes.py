"""This feature's routers, as the server includes them."""

from mitostudy.results import api, api_details, pages

ROUTERS = [api.api, api_details.api, pages.pages]
