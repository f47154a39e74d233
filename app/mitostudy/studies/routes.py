"""This feature's routers, as the server includes them."""

from mitostudy.studies import api, api_members, joining, pages

ROUTERS = [pages.pages, joining.pages, api.api, api_members.api]
