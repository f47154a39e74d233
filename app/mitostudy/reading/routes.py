"""This feature's routers, as the server includes them."""

from mitostudy.reading import api, organiser_pages, practice_routes, rater_pages, review_routes, syncing, viewer

ROUTERS = [syncing.pages, viewer.pages, rater_pages.pages, organiser_pages.pages, api.api]
ROUTERS += [practice_routes.pages, practice_routes.api, review_routes.pages, review_routes.api]
