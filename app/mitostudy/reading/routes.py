"""This feature's routers, as the server includes them."""

from mitostudy.reading import api, organiser_pages, rater_pages, viewer

ROUTERS = [viewer.pages, rater_pages.pages, organiser_pages.pages, api.api]
