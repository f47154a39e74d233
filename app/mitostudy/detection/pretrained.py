"""ImageNet weights for the backbones: from the Hugging Face hub, or from a folder on a closed network."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file

from mitostudy.detection.networks import Network
from mitostudy.errors import InputError

HUB_NAMES = {"resnet18": "timm/resnet18.tv_in1k", "resnet101": "timm/resnet101.tv_in1k"}
HUB_FILE = "model.safetensors"  # by name, because timm's own loader falls back on a pickle


def find_weights(backbone: str, folder: Path | None) -> Path:
    """A folder that is given is the only source."""
    if folder:
        path = folder / f"{backbone}.safetensors"
        if not path.is_file():
            raise InputError(f"The weights folder has no ImageNet weights for {backbone}. {_advice(backbone)} there.")
        return path
    try:
        return Path(hf_hub_download(HUB_NAMES[backbone], HUB_FILE))
    except Exception as error:  # the hub's client passes on those of its HTTP library
        raise InputError(
            f"The ImageNet weights for {backbone} could not be fetched from the hub. {_advice(backbone)} in a folder, "
            "and name that folder in MITOSTUDY_WEIGHTS_FOLDER."
        ) from error


def load_imagenet(network: Network, backbone: str, folder: Path | None) -> str:
    """Fill each stain's ResNet, and say where the weights came from."""
    path = find_weights(backbone, folder)
    try:
        weights = {key: value for key, value in load_file(path).items() if not key.startswith("fc.")}
        for resnet in network.backbone.resnets:
            resnet.load_state_dict(weights)
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{path.name} does not hold the weights of a {backbone}. {_advice(backbone)}.") from error
    return f"ImageNet ({path.name if folder else HUB_NAMES[backbone]})"


def _advice(backbone: str) -> str:
    return (
        f"Download {HUB_FILE} from https://huggingface.co/{HUB_NAMES[backbone]}, and save it as {backbone}.safetensors"
    )
