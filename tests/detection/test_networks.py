from functools import cache

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from detection.dots import BRIEF, trained, weights_folder
from mitostudy.detection import pretrained
from mitostudy.detection.devices import has_bf16
from mitostudy.detection.losses import compute_losses
from mitostudy.detection.networks import Fusion, Network
from mitostudy.detection.settings import ARCHITECTURES
from mitostudy.errors import InputError

FIGURES = [np.array([[20.3, 30.6], [41.0, 2.0]]), np.empty((0, 2))]
BOX = 25


@cache
def network(name):
    torch.manual_seed(0)
    made = Network(ARCHITECTURES[name], 0.5)
    if made.backbone.fusions:
        pretrained.load_imagenet(made, "resnet18", weights_folder())
    return made


def pixels(seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(256, size=(2, 64, 96, 6), dtype=np.uint8))


def gradients(loss, model):
    model.zero_grad()
    loss.backward()
    return {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


@pytest.fixture(autouse=True)
def in_fp32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)


@pytest.mark.parametrize(("name", "millions"), [("fcos-resnet18", 19.1), ("fcos-resnet101", 51.0), ("di-fcos", 31.0)])
def test_parameter_counts(name, millions):
    with torch.device("meta"):
        model = Network(ARCHITECTURES[name], 0.25)
    assert round(sum(weight.numel() for weight in model.parameters() if weight.requires_grad) / 1e6, 1) == millions
    assert sum(value.numel() for value in model.state_dict().values()) == ARCHITECTURES[name].stored_values


def test_fusion_is_relu_of_a_1x1_convolution_of_the_layer_norm_of_both_stains():
    torch.manual_seed(0)
    fusion = Fusion(4).requires_grad_(False)
    scale, shift = fusion.norm.weight.normal_().numpy(), fusion.norm.bias.normal_().numpy()
    he, phh3 = torch.randn(2, 1, 4, 3, 5)
    both = np.concatenate([he[0], phh3[0]]).transpose(1, 2, 0)
    normed = (both - both.mean(axis=2, keepdims=True)) / both.std(axis=2, keepdims=True) * scale + shift
    expected = np.maximum(normed @ fusion.conv.weight.numpy()[:, :, 0, 0].T + fusion.conv.bias.numpy(), 0)
    np.testing.assert_allclose(fusion(he, phh3)[0].permute(1, 2, 0), expected, atol=1e-4)


def test_di_fcos_fuses_stages_2_to_4_under_five_levels():
    model = network("di-fcos").eval()
    assert [fusion.conv.weight.shape[:2] for fusion in model.backbone.fusions] == [(128, 256), (256, 512), (512, 1024)]
    with torch.no_grad():
        assert [level.shape[3] for level in model.backbone(torch.zeros(1, 6, 32, 128)).values()] == [16, 8, 4, 2, 1]


@pytest.mark.parametrize("stain", [slice(0, 3), slice(3, 6)], ids=["he", "phh3"])
def test_each_stain_changes_the_output(stain):
    model, changed = trained().network, pixels()
    changed[..., stain] = pixels(1)[..., stain]
    before, after = (
        model.head.classification_head([model.backbone(model.normalised(images))["p3"]])
        for images in (pixels(), changed)
    )
    assert (before - after).abs().mean() > 0.01


def test_loss_and_gradients_are_torchvisions_and_reach_both_stains(monkeypatch):
    model = network("di-fcos").train()
    model.head.eval()
    ours = compute_losses(model, model.normalised(pixels()), FIGURES, BRIEF)
    our_gradients = gradients(ours.detector, model)

    monkeypatch.setattr(model.transform, "_skip_resize", True)
    boxes = [torch.tensor(np.hstack([xy - BOX / 2, xy + BOX / 2]), dtype=torch.float32) for xy in FIGURES]
    targets = [{"boxes": one, "labels": torch.zeros(len(one), dtype=torch.int64)} for one in boxes]
    theirs = sum(model(list(pixels().permute(0, 3, 1, 2) / 255), targets).values())
    assert ours.detector.item() == pytest.approx(theirs.item(), rel=1e-4)
    for name, gradient in gradients(theirs, model).items():
        assert (our_gradients[name] - gradient).norm() <= 0.05 * gradient.norm(), name
    assert all(our_gradients[f"backbone.resnets.{stain}.conv1.weight"].norm() > 0 for stain in (0, 1))
    assert all(name.startswith("scout.") for name in gradients(ours.scout, model))


@pytest.mark.skipif(not has_bf16(), reason="this processor does not compute in bf16")
def test_in_bf16_the_smallest_patch_gives_no_gradient_to_weights_that_meet_only_padding(monkeypatch):
    monkeypatch.undo()
    model = network("di-fcos").train()
    for seed in range(3):
        loss = compute_losses(model, model.normalised(pixels(seed)[:, :, :64]), FIGURES, BRIEF).detector
        of_p7 = gradients(loss, model)["backbone.fpn.extra_blocks.p7.weight"]
        assert of_p7.count_nonzero() == of_p7[:, :, 1, 1].count_nonzero() > 0


@pytest.mark.parametrize("share", [0, 0.05, 1])
@torch.no_grad()
def test_the_head_gives_the_same_at_a_few_places_as_when_it_runs_everywhere(share):
    model = network("di-fcos").eval()
    stages = model.backbone.stages(model.normalised(pixels()))
    everywhere = model.head([model.backbone.pyramid(stages)["p3"]])
    places = torch.from_numpy(np.random.default_rng(0).random((2, 8, 12)) < share)
    arguments = (places, model.backbone.merged(stages), model.p3_layers())
    sides, centreness = model.boxes_at(*arguments)
    for name, values in (
        ("cls_logits", model.logits_at(*arguments)),
        ("bbox_regression", sides),
        ("bbox_ctrness", centreness),
    ):
        torch.testing.assert_close(values, everywhere[name][places.flatten(1)].squeeze(1), atol=1e-4, rtol=0)


def test_both_backbones_start_from_the_folders_weights():
    given = load_file(weights_folder() / "resnet18.safetensors")["layer4.1.conv2.weight"]
    assert all(resnet.layer4[1].conv2.weight.equal(given) for resnet in network("di-fcos").backbone.resnets)


def test_missing_or_wrong_weights_are_an_error_and_never_a_random_start(tmp_path, monkeypatch):
    def unreachable(*_):
        raise ConnectionError

    monkeypatch.setattr(pretrained, "hf_hub_download", unreachable)
    model = network("fcos-resnet18")
    with pytest.raises(InputError, match=r"could not be fetched.*MITOSTUDY_WEIGHTS_FOLDER"):
        pretrained.load_imagenet(model, "resnet18", None)
    with pytest.raises(InputError, match="no ImageNet weights for resnet18"):
        pretrained.load_imagenet(model, "resnet18", tmp_path)
    save_file({"conv1.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "resnet18.safetensors")
    with pytest.raises(InputError, match="does not hold the weights"):
        pretrained.load_imagenet(model, "resnet18", tmp_path)


def test_the_hubs_weights_fit():
    try:
        path = pretrained.find_weights("resnet18", None)
    except InputError:
        pytest.skip("the Hugging Face hub cannot be reached")
    model = network("fcos-resnet18")
    assert pretrained.load_imagenet(model, "resnet18", None) == "ImageNet (timm/resnet18.tv_in1k)"
    assert model.backbone.resnets[0].bn1.running_var.equal(load_file(path)["bn1.running_var"])
