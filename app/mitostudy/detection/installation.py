"""Whether the extra `[detector]` is installed. Asking imports nothing."""

from importlib.util import find_spec

MISSING = "The detectors are not installed. In Mitostudy's folder, run: pip install '.[detector]'"


def is_installed() -> bool:
    return all(map(find_spec, ("torch", "torchvision", "timm", "safetensors")))
