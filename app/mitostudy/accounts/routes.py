"""This feature's routers, as the server includes them."""

from mitostudy.accounts import admin, profile, sign_in

ROUTERS = [sign_in.pages, profile.pages, profile.api, admin.pages, admin.api]
