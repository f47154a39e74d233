"""This feature's routers, as the server includes them."""

from mitostudy.operations import deletion_api, erasure, health, job_api, metrics

ROUTERS = [health.routes, metrics.routes, job_api.pages, job_api.api, deletion_api.pages, deletion_api.api, erasure.api]
