import json
import math
from dataclasses import replace
from pathlib import Path

import cv2
import onnx
import onnx.parser
import pytest
import torch
from torch import nn

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.tensors import resize
from stickerproof.models.classifier import Classifier, Defended
from stickerproof.models.decision import Decision
from stickerproof.models.onnx_session import start_session

VERSION_1, VERSION_2 = (Path(__file__).parent / name for name in ("version1", "version2"))
IMAGES = Dice(7).uniform(0, 1, 5, 3, 32, 32) * torch.linspace(0.3, 1, 5).view(5, 1, 1, 1)
TRACKS = torch.tensor([4, 2, 4, 4, 2])


def assert_same_decisions(opened, original, images=IMAGES):
    assert (opened.classes, opened.size, opened.margin) == (original.classes, original.size, original.margin)
    for tracks in (None, TRACKS):
        given, wanted = opened.decide(images, tracks), original.decide(images, tracks)
        torch.testing.assert_close(given.tensors(), wanted.tensors(), atol=1e-3, rtol=1e-4)


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def in_opencv(path, images):
    net = cv2.dnn.readNetFromONNX(str(path))
    net.setInput(images.numpy())
    return torch.from_numpy(net.forward("scores"))


def pooling_onnx(path, batch, middle, domain=""):
    """Three classes of 8x8 images. `middle` makes `flat`, (batch, 3), from `pooled`, (batch, 3, 1, 1)."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        pooling (float[{batch}, 3, 8, 8] x) => (float[{batch}, 3] y) <float gain = {{20}}> {{
            pooled = GlobalAveragePool(x)
            {middle}
            y = Mul(flat, gain)
        }}""")
    for part in (*model.opset_import, *model.graph.node):
        part.domain = domain
    onnx.save(model, path)
    return path


class Larger(Defended):
    """Sees more pixels than the model inside it, and has every field of a decision."""

    exportable = True

    def __init__(self, model):
        super().__init__(model)
        self.size, self.margin = (20, 27), math.inf

    def judge(self, images):
        inner, mirrored = self.model.decide(images), self.model.decide(1 - images)
        light = images.mean((1, 2, 3))
        trust = inner.scores - mirrored.scores + light[:, None] - 0.3
        return replace(inner, trust=trust, tamper=light.square(), track_bonus=0.7)


def test_a_whole_decision_survives_export_and_export_again(tmp_path):
    original = Larger(sp.load(pooling_onnx(tmp_path / "m.onnx", "n", "flat = Flatten(pooled)")))
    path = sp.export(original, tmp_path / "once.onnx")
    session = start_session(path.read_bytes())
    assert [output.name for output in session.get_outputs()] == ["scores", "trusted", "trust", "tamper"]
    header = json.loads(session.get_modelmeta().custom_metadata_map["stickerproof"])
    assert header == {"version": 2, "track_bonus": 0.7, "margin": "whole"}
    (trusted,) = session.run(["trusted"], {"images": original.prepare(IMAGES).numpy()})
    assert trusted.dtype == bool
    assert trusted.tolist() == original.decide(IMAGES).trusted.tolist()
    assert set(trusted.tolist()) == {False, True}
    assert_same_decisions(sp.load(path), original)
    assert_same_decisions(sp.load(sp.export(path, tmp_path / "twice.onnx")), original)
    assert sp.load(sp.load(path), classes=["a", "b", "c"]).decide(IMAGES).track_bonus == 0.7


def test_a_replacement_is_exported_with_the_models_classes(tmp_path):
    other = sp.load(pooling_onnx(tmp_path / "m.onnx", "n", "flat = Flatten(pooled)"), classes=["c", "a", "d"])
    model = sp.load(nn.Sequential(nn.Flatten(), nn.Linear(3072, 4)), classes=["a", "b", "c", "d"])
    opened = sp.load(sp.export(model, tmp_path / "safe.onnx", defense=other))
    assert (opened.classes, opened.size) == (["a", "b", "c", "d"], (8, 8))
    assert_same_decisions(opened, sp.defend(model, other))


@pytest.mark.parametrize(
    ("batch", "middle", "needs_loop"),
    [
        (1, "shape = Constant<value = int64[2] {1, -1}>() flat = Reshape(pooled, shape)", False),
        (1, "rows = Flatten(pooled) top = ReduceMax(rows) flat = Div(rows, top)", True),
        ("n", "rows = Flatten(pooled) q, s, z = DynamicQuantizeLinear(rows) flat = DequantizeLinear(q, s, z)", True),
    ],
    ids=["fixed batch", "fixed batch that mixes images", "dynamic quantisation"],
)
def test_each_image_is_answered_as_if_alone_and_looped_over_only_if_need_be(batch, middle, needs_loop, tmp_path):
    source = pooling_onnx(tmp_path / "m.onnx", batch, middle, domain="ai.onnx")
    images = sp.load(source).prepare(IMAGES)
    session = start_session(source.read_bytes())
    alone = torch.cat([torch.from_numpy(session.run(None, {"x": one.numpy()})[0]) for one in images.split(1)])
    torch.testing.assert_close(sp.load(source)(images), alone.log_softmax(1))

    path = sp.export(source, tmp_path / "safe.onnx")
    (scores,) = start_session(path.read_bytes()).run(None, {"images": images.numpy()})
    torch.testing.assert_close(torch.from_numpy(scores), alone.log_softmax(1))
    assert ("Scan" in operators(path)) == needs_loop
    if not needs_loop:
        torch.testing.assert_close(in_opencv(path, images[:1]), alone[:1].log_softmax(1))


def test_a_wrong_warning_stops_the_export(tmp_path):
    class Fickle(Classifier):
        exportable = True

        def judge(self, images):
            colours = images.mean((2, 3))
            return Decision(colours.log_softmax(1), trust=colours + torch.compiler.is_exporting())

    with pytest.raises(sp.StickerproofError, match=r"does not answer as the original does \(trust\)"):
        sp.export(Fickle(["r", "g", "b"], (8, 8)), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_a_module_that_mixes_its_images_is_not_exported(tmp_path, capfd):
    net = nn.Sequential(nn.BatchNorm2d(3, track_running_stats=False), nn.Flatten(), nn.Linear(3072, 2))
    with pytest.raises(sp.StickerproofError, match=r"^the model: answers rightly only one image at a time"):
        sp.export(net, tmp_path / "m.onnx")
    assert capfd.readouterr() == ("", "")


def test_an_export_of_version_2_opens_and_decides_as_it_did():
    decision = sp.load(VERSION_2 / "export.onnx").decide(IMAGES, TRACKS)
    stored = json.loads((VERSION_2 / "decision.json").read_text())
    torch.testing.assert_close(
        decision.tensors(), {name: torch.tensor(values) for name, values in stored.items()}, atol=1e-4, rtol=0
    )
    assert sp.load(VERSION_1 / "export.onnx").decide(IMAGES).trust is None


@pytest.mark.parametrize(
    ("header", "cause"), [('{"version": 3}', "version 3, written by a newer"), ('{"version"', "metadata is damaged")]
)
def test_a_newer_or_damaged_export_is_refused(header, cause, tmp_path):
    model = onnx.load(VERSION_2 / "export.onnx")
    onnx.helper.set_model_props(model, {"stickerproof": header})
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(sp.StickerproofError, match=f"m.onnx: .*{cause}"):
        sp.load(tmp_path / "m.onnx")


@pytest.fixture(scope="module")
def design_onnx(tmp_path_factory):
    return sp.export(VERSION_2 / "design/model.safetensors", tmp_path_factory.mktemp("design") / "design.onnx")


def test_an_exported_design_reads_and_trusts_its_signs(design_onnx):
    answers = sp.classify(design_onnx, VERSION_2 / "design/signs")
    assert [answer.label for answer in answers if answer.trusted] == ["speedLimit25", "speedLimit35", "stop"]


@pytest.mark.parametrize("kind", ["restorer", "design"])
def test_opencv_gives_every_output_for_one_image_and_for_several(kind, model, restorer, safe_onnx, design_onnx, photos):
    original = sp.defend(model, restorer) if kind == "restorer" else sp.load(VERSION_2 / "design/model.safetensors")
    path = safe_onnx if kind == "restorer" else design_onnx
    images = resize(torch.cat([photos.images[::20], IMAGES]), original.size)
    for some in (images[:1], images):
        net, decision = cv2.dnn.readNetFromONNX(str(path)), original.decide(some)
        net.setInput(some.contiguous().numpy())
        wanted = {"trusted": decision.trusted, **decision.tensors()}
        for given, values in zip(net.forward(list(wanted)), wanted.values(), strict=True):
            torch.testing.assert_close(torch.tensor(given).view_as(values).float(), values.float(), atol=2e-3, rtol=0)
