"""This feature's routers, as the server includes them, with those of the label sets that it makes."""

from mitostudy.labelsets import routes as labelsets
from mitostudy.results import api, api_details, pages

ROUTERS = [api.api, api_details.api, pages.pages, *labelsets.ROUTERS]
