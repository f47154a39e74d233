"""This feature's routers, as the server includes them."""

from mitostudy.accounts import admin, log, profile, sign_in, single_sign_on

ROUTERS = [sign_in.pages, single_sign_on.pages, profile.pages, profile.api, admin.pages, admin.api, log.pages, log.api]
