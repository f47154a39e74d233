"""This feature's routers, as the server includes them."""

from mitostudy.detectors import api_detections, api_experiments, api_models, pages

ROUTERS = [api_models.api, api_detections.api, api_experiments.api, pages.pages]
