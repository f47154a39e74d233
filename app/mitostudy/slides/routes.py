"""This feature's routers, as the server includes them."""

from mitostudy.slides import browsing, case_api, pages, slide_api, uploads

ROUTERS = [browsing.tiles, pages.pages, slide_api.api, case_api.api, uploads.tus]
