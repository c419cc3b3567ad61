import pickle
import sys

import onnx
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper, numpy_helper
from torch import nn

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.datasets import read_dataset
from stickerproof.data.tensors import luminance, quantize
from stickerproof.models.architectures import LisaCNN
from stickerproof.models.gradcam import grad_cam

IMAGES = quantize(Dice().uniform(0, 1, 5, 3, 6, 8))


@pytest.fixture(params=["safetensors", "onnx"])
def original(request, real, lisa_cnn):
    return lisa_cnn if request.param == "safetensors" else sp.load(real / "models/lisa-cnn.onnx")


def test_known_answers_of_the_original_lisa_cnn(original, real, lisa):
    assert (original.predict(lisa.test.images) == lisa.test.labels).sum() == 1161
    assert len(lisa.test) == 1253
    labels = {
        part: [answer.label for answer in sp.classify(original, real / "data/rp2" / part)]
        for part in ("clean", "attacked")
    }
    assert labels["clean"] == ["stop"] * 40
    assert sorted(labels["attacked"]) == ["speedLimit45"] * 36 + ["stop"] * 4
    clean = read_dataset(real / "data/rp2/clean", original.size, original.classes)
    scores = original((clean.train + clean.test).images)
    assert -scores[:, original.classes.index("speedLimit45")].mean() == pytest.approx(5.70886, abs=1e-4)


def linear_onnx(path, *, batch="n", last=False, dtype=TensorProto.FLOAT, top=1, channels=3, softmax=False):
    """Write a linear classifier of 6x8 images; return the log-probabilities that it should give for IMAGES."""
    weight = 30 * Dice(1).normal(channels * 48, 4)  # large, so that probabilities round to 0 and 1
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["first"], perm=[0, 3, 1, 2] if last else [0, 1, 2, 3]),
        helper.make_node("Flatten", ["first"], ["flat"]),
        helper.make_node("MatMul", ["flat", "w"], ["logits"]),
        helper.make_node("Softmax" if softmax else "Identity", ["logits"], ["y"]),
    ]
    shape = [batch, 6, 8, channels] if last else [batch, channels, 6, 8]
    inputs, outputs = (
        [helper.make_tensor_value_info("x", dtype, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, 4])],
    )
    graph = helper.make_graph(nodes, "linear", inputs, outputs, [numpy_helper.from_array((weight / top).numpy(), "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return ((luminance(IMAGES) if channels == 1 else IMAGES).flatten(1) @ weight).log_softmax(1)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"batch": 1},
        {"batch": 2},
        {"last": True, "softmax": True},
        {"last": True, "dtype": TensorProto.UINT8, "top": 255},
        {"channels": 1},
        {"top": 255},
    ],
    ids=str,
)
def test_onnx_as_people_export_it(form, tmp_path):
    wanted = linear_onnx(tmp_path / "m.onnx", **form)
    model = sp.load(tmp_path / "m.onnx", input_range=(0, 255) if form == {"top": 255} else None)
    assert (model.size, model.classes, model.differentiable) == ((6, 8), ["0", "1", "2", "3"], False)
    torch.testing.assert_close(model(IMAGES), wanted, atol=1e-2, rtol=1e-4)
    torch.testing.assert_close(pickle.loads(pickle.dumps(model))(IMAGES), model(IMAGES))

    again = sp.load(sp.export(model, tmp_path / "again.onnx"))
    assert again.net.session.batch == 0
    torch.testing.assert_close(again(IMAGES), wanted, atol=1e-2, rtol=1e-4)


def test_a_modules_conventions_and_probabilities():
    with Dice().as_global():
        net = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(3 * 6 * 8, 2))
    settings = {"size": (6, 8), "input_range": (0, 255), "bgr": True, "mean": (100, 110, 120), "std": (50,)}
    logits, probabilities = sp.load(net, **settings), sp.load(nn.Sequential(net, nn.Softmax(1)), **settings)
    wanted = net((IMAGES.flip(1) * 255 - torch.tensor([100, 110, 120]).view(3, 1, 1)) / 50).log_softmax(1)
    torch.testing.assert_close(logits(IMAGES), wanted)
    torch.testing.assert_close(probabilities(IMAGES), wanted)
    assert logits(F.interpolate(IMAGES, (40, 30))).shape == (5, 2)
    with pytest.raises(sp.StickerproofError, match="must be float"):
        logits(IMAGES.to(torch.uint8))


def test_a_users_architecture_with_weights_and_names_beside_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_tiny.py").write_text(
        "from torch import nn\ndef build():\n    return nn.Sequential(nn.Flatten(), nn.Linear(3072, 2))\n"
    )
    torch.save({"1.weight": torch.zeros(2, 3072), "1.bias": torch.tensor([0.0, 9])}, "w.pt")
    (tmp_path / "w.classes.txt").write_bytes("\ufeffcat\r\ndog\r\n\r\n".encode())
    model = sp.load("my_tiny:build", weights="w.pt")
    assert model.classes[model.predict(IMAGES)[0]] == "dog"


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_is_never_run(tmp_path):
    torch.save({"weight": Trap(tmp_path / "sprung")}, tmp_path / "w.pt")
    with pytest.raises(sp.StickerproofError, match=r"w\.pt: is not plain weights"):
        sp.load("lisa-cnn", weights=tmp_path / "w.pt")
    assert not (tmp_path / "sprung").exists()


def test_checkpoints_as_training_scripts_save_them(tmp_path):
    weights, file = LisaCNN().state_dict(), tmp_path / "w.pth"
    torch.save({"net": {f"_orig_mod.module.{name}": tensor for name, tensor in weights.items()}, "epoch": 3}, file)
    assert torch.equal(sp.load("lisa-cnn", weights=file).net.conv1.bias, weights["conv1.bias"])
    with pytest.raises(sp.UsageError, match=r"w\.pth: needs its architecture"):
        sp.load(file)
    torch.save({"teacher": weights, "student": weights}, file)
    with pytest.raises(sp.StickerproofError, match=r"w\.pth: holds more than weights \(teacher, student\)"):
        sp.load("lisa-cnn", weights=file)


def test_weights_and_names_that_do_not_fit(tmp_path):
    weights = LisaCNN().state_dict()
    safetensors.torch.save_file(weights, tmp_path / "good.safetensors")
    safetensors.torch.save_file(weights | {"conv1.bias": torch.zeros(3)}, tmp_path / "bad.safetensors")
    with pytest.raises(sp.StickerproofError, match=r"bad.safetensors: conv1.bias has the shape \(3,\).*needs \(64,\)"):
        sp.load("lisa-cnn", weights=tmp_path / "bad.safetensors")
    with pytest.raises(sp.StickerproofError, match="18 outputs but 2 class names"):
        sp.load("lisa-cnn", weights=tmp_path / "good.safetensors", classes=["a", "b"])
    with pytest.raises(sp.StickerproofError, match="give this file with --weights"):
        sp.load(tmp_path / "good.safetensors")


def test_grad_cam_points_at_the_evidence():
    net = nn.Sequential(nn.Conv2d(3, 2, 1, bias=False), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    net[0].weight.data = torch.eye(2, 3).view(2, 3, 1, 1)
    image = torch.zeros(1, 3, 8, 8)
    image[0, 0, 1, 6] = 1
    assert grad_cam(sp.load(net, size=8), image).equal(image[:, :1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_gives_the_cpus_answers(model, photos, restorer, folder):
    on_gpu = sp.load("bundled", device="cuda")
    filters = "median7", "jpeg10", "lgs", "dw"
    masking = "nol-reconst-par6-sf", "nol-telea-par6-mv", "patchcleanser", "columns8"
    for defense in (None, restorer, *filters, *masking):
        assert sp.defend(on_gpu, defense).predict(photos.images).equal(sp.defend(model, defense).predict(photos.images))
    assert sp.audit(on_gpu, folder, effort=0.02, adaptive_photos=8).ca.value > 0.9


@pytest.mark.parametrize(
    "forward",
    ["super().forward(images).view(len(images), -1)", "images[..., :16, :16].flatten(1) @ self.weight.view(2, -1).T"],
    ids=["features", "weights"],
)
def test_a_network_that_calls_view_classifies_files(forward, folder, photos, tmp_path, monkeypatch):
    (tmp_path / "viewing.py").write_text(
        f"import torch\nclass Net(torch.nn.Conv2d):\n    def forward(self, images): return {forward}\n"
        "def build(): return Net(3, 2, 16, stride=16)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "viewing", raising=False)
    model = sp.load("viewing:build")
    wanted = model.net(photos.images.contiguous()).argmax(1).tolist()
    assert sorted(int(answer.label) for answer in sp.classify(model, folder)) == sorted(wanted)
