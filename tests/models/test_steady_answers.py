"""An answer depends on the image alone: not on its batch, the module's mode or float type, or the device's habits."""

import copy
import math

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import stickerproof as sp
from stickerproof.compute import Dice, fast_math, precision
from stickerproof.data.tensors import resize_by_matrices
from stickerproof.models.architectures import LisaCNN
from stickerproof.models.predictions import NEVER

IMAGES = Dice(3).uniform(0, 1, 6, 3, 32, 32) * torch.linspace(0.2, 1, 6).view(6, 1, 1, 1)


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)


def small_net(*first):
    with Dice().as_global():
        layers = nn.Conv2d(3, 4, 4, 4), nn.BatchNorm2d(4), nn.Flatten(), nn.Dropout(), nn.Linear(256, 3)
        return nn.Sequential(*first, *layers).eval()


def colours(change):
    return Lambda(lambda images: change(images.mean((2, 3))))


@pytest.mark.parametrize(
    "net",
    [
        small_net(nn.BatchNorm2d(3, track_running_stats=False)),
        small_net(Lambda(lambda images: (images * 255 / images.max()).round() * images.max() / 255)),
        nn.Sequential(small_net(Lambda(lambda images: images / images.std())), nn.Softmax(1)),
        small_net(Lambda(lambda images: images.reshape(1, 3, 32, 32))),
    ],
    ids=["batch statistics", "dynamic quantisation", "probabilities", "built-in batch size"],
)
def test_a_module_answers_each_image_as_it_would_alone(net):
    alone = torch.cat([net(image) for image in IMAGES.split(1)])
    wanted = alone.log() if isinstance(net[-1], nn.Softmax) else alone.log_softmax(1)
    torch.testing.assert_close(sp.load(net)(IMAGES), wanted)


def test_an_ordinary_module_keeps_its_batches():
    sizes = []
    with fast_math():
        model = sp.load(small_net(Lambda(lambda images: sizes.append(len(images)) or images)))
    model(IMAGES)
    assert sizes[-1] == len(IMAGES)


def test_the_quantised_lisa_cnn_ignores_its_batch(real, lisa, tmp_path):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(real / "models/lisa-cnn.onnx", tmp_path / "q.onnx", weight_type=QuantType.QUInt8)
    model, images = sp.load(tmp_path / "q.onnx"), lisa.test.images[::40]
    assert model(images).equal(torch.cat([model(image) for image in images.split(1)]))
    assert not sp.load(real / "models/lisa-cnn.onnx").one_at_a_time


@pytest.mark.parametrize("switched", ["net", "layer", "classifier"])
def test_training_mode_changes_neither_weights_nor_answers(switched, folder):
    net = small_net()
    model, weights = sp.load(net), copy.deepcopy(net.state_dict())
    scores, answers = model(IMAGES), sp.classify(model, folder)
    {"net": net, "layer": net[1], "classifier": model}[switched].train()
    assert model(IMAGES).equal(scores)
    assert net[1].training == (switched != "classifier")  # the user's own training goes on
    assert sp.classify(model, folder) == answers
    torch.testing.assert_close(net.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize("wrong", [math.nan, math.inf])
def test_an_output_that_is_no_number_is_an_error_whenever_it_comes(wrong):
    model = sp.load(colours(lambda means: means.where(means < 0.99, wrong)))
    assert model(IMAGES).isfinite().all()
    for call in (model, model.predict, model.decide):
        with pytest.raises(sp.StickerproofError, match=r"^the model: gave NaN or infinity"):
            call(torch.cat([IMAGES, torch.ones(1, 3, 32, 32)]))
    with pytest.raises(sp.StickerproofError, match="was given images that hold NaN"):
        model(IMAGES * math.nan)
    with pytest.raises(sp.StickerproofError, match="gave NaN or infinity"):
        sp.load(colours(lambda means: means * wrong))


def test_a_class_may_be_ruled_out_but_not_all_of_them():
    chances = torch.tensor([0, 0.25, 0.75])
    for outputs in (chances, chances.log()):
        scores = sp.load(colours(lambda means, outputs=outputs: 0 * means + outputs))(IMAGES)
        torch.testing.assert_close(scores.exp(), chances.expand(6, 3))
        assert scores.min() >= NEVER
    with pytest.raises(sp.StickerproofError, match="no answer"):
        sp.load(colours(torch.log))(torch.zeros(1, 3, 32, 32))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_weights_of_any_float_type_compute_in_float32(dtype, tmp_path):
    with Dice().as_global():
        net = LisaCNN(3).to(dtype)
    wanted = copy.deepcopy(net).float()(IMAGES).log_softmax(1)
    safetensors.torch.save_file(net.state_dict(), tmp_path / "w.safetensors")
    torch.save(net.state_dict(), tmp_path / "w.pt")
    for model in (sp.load(net), *(sp.load("lisa-cnn", weights=file) for file in tmp_path.iterdir())):
        torch.testing.assert_close(model(IMAGES), wanted)
    assert net.dense.weight.dtype == dtype


def test_tf32_is_off_for_answers_and_then_as_the_user_had_it():
    kinds = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    torch.set_float32_matmul_precision("high")
    try:
        with precision(torch.device("cuda")):
            assert [kind.fp32_precision for kind in kinds] == ["ieee", "ieee"]
        assert [kind.fp32_precision for kind in kinds] == ["tf32", "tf32"]
        assert (torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()) == (True, "high")
    finally:
        torch.set_float32_matmul_precision("highest")


@given(*[st.integers(1, 90)] * 4)
def test_resizing_by_matrices_is_pillows_bilinear_filter(height, width, new_height, new_width):
    image = Dice().uniform(0, 1, height, width)
    wanted = Image.fromarray(image.numpy()).resize((new_width, new_height), Image.Resampling.BILINEAR)
    torch.testing.assert_close(resize_by_matrices(image, (new_height, new_width)), torch.tensor(np.asarray(wanted)))
