"""ONNX files with several outputs or with metadata, and files that hold programs."""

import sys

import onnx
import onnx.parser
import pytest
import torch
from torch import nn

import stickerproof as sp
from stickerproof.compute import Dice

IMAGES = Dice(3).uniform(0, 1, 4, 3, 8, 8) * torch.tensor([0.2, 0.9, 0.5]).view(3, 1, 1)
SCORES = IMAGES.mean((2, 3)).log_softmax(1)
VALUES = {
    "features": "float[n, 192]",
    "pooled": "float[n, 3, 1, 1]",
    "head": "float[n, 3]",
    "soft": "float[n, 3]",
    "logits": "float[n, 3]",
    "embedding": "float[n, 3]",
    "label": "int64[n, 1]",
    "best": "float[n, 1]",
}


def write_onnx(path, outputs, side=8, **metadata):
    """`head`, `logits` and `soft` are the scores: the mean of each colour."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        heads (float[n, 3, {side}, {side}] x) => ({", ".join(f"{VALUES[name]} {name}" for name in outputs)})
        <float[3, 3] weight = {{1, 0, 0, 0, 1, 0, 0, 0, 1}}> {{
            features = Flatten(x)
            pooled = GlobalAveragePool(x)
            flat = Flatten(pooled)
            head = MatMul(flat, weight)
            logits = Identity(head)
            soft = Softmax(head)
            embedding = Neg(flat)
            label = ArgMax<axis = 1>(head)
            best = ReduceMax<axes = [1]>(head)
        }}""")
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("outputs", "settings"),
    [
        (["label", "best", "head"], {}),
        (["soft", "head"], {}),
        (["pooled", "soft"], {}),
        (["embedding", "logits"], {}),
        (["features", "head"], {"classes": ["r", "g", "b"]}),
        (["embedding", "head"], {"scores": "head"}),
    ],
    ids=str,
)
def test_the_scores_are_found_among_several_outputs(outputs, settings, tmp_path):
    torch.testing.assert_close(sp.load(write_onnx(tmp_path / "m.onnx", outputs), **settings)(IMAGES), SCORES)


def test_outputs_that_cannot_be_told_apart_are_not_guessed(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", ["embedding", "label", "head"])
    with pytest.raises(sp.StickerproofError, match=r"m.onnx: .*scores \(embedding, head\); say which, as in --scores"):
        sp.load(path)
    with pytest.raises(sp.StickerproofError, match="has no output 'tail'; choose from: embedding, label, head"):
        sp.load(path, scores="tail")
    assert sp.load(path, scores="head").origin.endswith("m.onnx --scores head")
    with pytest.raises(TypeError, match="'score'"):
        sp.load(path, score="head")


def test_ultralytics_names_and_size(tmp_path):
    names = str({2: "crane", 0: "crane", 1: "men's стоп"})
    path = write_onnx(tmp_path / "m.onnx", ["soft"], side="side", names=names, imgsz="[8, 12]")
    model = sp.load(path)
    assert (model.classes, model.size) == (["crane (0)", "men's стоп", "crane (2)"], (8, 12))
    (tmp_path / "m.classes.txt").write_text("r\ng\nb\n")
    assert sp.load(path).classes == ["r", "g", "b"]


@pytest.mark.parametrize(("text", "names"), [("r, g, b", "rgb"), ("['r', 'g', 'b']", "rgb"), ("3", "012")])
def test_other_tools_have_a_classes_entry_too(text, names, tmp_path):
    assert sp.load(write_onnx(tmp_path / "m.onnx", ["soft"], classes=text)).classes == list(names)


def test_names_are_never_run(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", ["soft"], names=f"open({str(tmp_path / 'sprung')!r}, 'w')")
    with pytest.raises(sp.StickerproofError, match=r"m\.onnx: its 'names' metadata is not a list"):
        sp.load(path)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", ["model.pt", "model.pt2"])
def test_a_program_is_refused_with_advice_that_works(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    if file.endswith("2"):
        torch.export.save(torch.export.export(net, (IMAGES[:1],)), file)
    elif not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no TorchScript")
    else:
        torch.jit.trace(net, IMAGES).save(file)
    for model, weights in ((file, None), ("lisa-cnn", file)):
        with pytest.raises(sp.StickerproofError, match=f"^{file}: is a .* program.*my_model:build") as refusal:
            sp.load(model, weights=weights)
    (tmp_path / "my_model.py").write_text(str(refusal.value).split("`")[1])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_model", raising=False)
    torch.testing.assert_close(sp.load("my_model:build", size=8)(IMAGES), SCORES)
