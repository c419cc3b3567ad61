import json
from pathlib import Path
from urllib.parse import unquote

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.files import file_name, replacing
from stickerproof.store.container import read_contents
from stickerproof.store.formats import load_bank
from stickerproof.store.models import BUNDLED

# Files as released versions wrote them. Never rewrite one: add a file for each new version.
STORED = Path(__file__).parent / "version1"


def test_files_of_version_1_open_and_answer_as_they_did():
    images = Dice(7).uniform(0, 1, 2, 3, 32, 32)
    model = sp.load(STORED / "classifier.safetensors")
    opened = {
        "classifier": model,
        "restorer": sp.defend(model, STORED / "restorer.safetensors"),
        "bank": sp.defend(model, "remapw-seq", bank=STORED / "bank.safetensors"),
        "voting": sp.load(STORED / "voting.safetensors"),
        "export": sp.load(STORED / "export.onnx"),
    }
    for name, scores in json.loads((STORED / "scores.json").read_text()).items():
        assert opened.pop(name)(images).tolist() == [pytest.approx(row, abs=2e-3) for row in scores]
    assert not opened
    assert load_bank(STORED / "bank.safetensors").classes == model.classes == ["stop", "yield"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer Stickerproof"),
        ({"architecture": "os:system"}, "is damaged"),
        ({"settings": {"classes": 2, "width": 10**5}}, "has the shape"),
    ],
)
def test_a_header_cannot_name_code_or_exhaust_memory(change, cause, tmp_path):
    contents = read_contents(STORED / "classifier.safetensors")
    safetensors.torch.save_file(
        contents.tensors, tmp_path / "m.safetensors", {"stickerproof": json.dumps(contents.header | change)}
    )
    with pytest.raises(sp.StickerproofError, match=f"m.safetensors.*{cause}"):
        sp.load(tmp_path / "m.safetensors")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(28, "No space left on device"), sp.StickerproofError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(failure, raised, tmp_path):
    def write_half():
        with replacing(tmp_path / "result") as partial:
            partial.write_text("ha")
            raise failure

    (tmp_path / "result").write_text("old")
    with pytest.raises(raised):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@given(st.text() | st.sampled_from(["..", "../x", "/etc", "a\\b", "CON", "nul.txt", "men's", "50%", "C:x", ""]))
def test_a_class_name_is_one_harmless_path_component(name):
    safe = file_name(name)
    assert Path(safe).name == safe
    assert safe.strip(".")
    assert unquote(safe) == name or not 0 < len(name) < 16
    assert not set(safe) & set("\\:\0")
    assert safe.split(".")[0].upper() not in ("CON", "NUL")


def test_bundled_weights_stay_small():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5_000_000


def test_an_exported_restorer_gives_the_same_labels_on_real_photos(model, restorer, safe_onnx, lisa):
    exported = sp.load(safe_onnx)
    assert exported.classes == model.classes
    photos = lisa.test.at(exported.size).pixels
    given, wanted = exported.decide_all(photos), sp.defend(model, restorer).decide_all(photos)
    assert given.labels.equal(wanted.labels)
    assert given.trusted.equal(wanted.trusted)
    assert b"site-packages" not in safe_onnx.read_bytes()


def test_a_restorer_is_spliced_in_front_of_an_onnx_model(photos, tmp_path):
    exported = sp.load(
        sp.export(STORED / "export.onnx", tmp_path / "safe.onnx", defense=STORED / "restorer.safetensors")
    )
    torch.testing.assert_close(
        exported(photos.images),
        sp.defend(STORED / "export.onnx", STORED / "restorer.safetensors")(photos.images),
        atol=1e-3,
        rtol=0,
    )


def test_exports_that_must_not_be_written(model, tmp_path):
    class Fickle(torch.nn.Module):
        def forward(self, images):
            return images.mean((2, 3)) * (-50 if torch.compiler.is_exporting() else 50)

    with pytest.raises(sp.StickerproofError, match="cannot be exported"):
        sp.export(model, tmp_path / "m.onnx", defense="median7")
    with pytest.raises(sp.StickerproofError, match="does not answer as the original"):
        sp.export(Fickle(), tmp_path / "m.onnx")
    with pytest.raises(sp.StickerproofError, match="is an input"):
        sp.export(STORED / "export.onnx", STORED / "export.onnx")
    assert not list(tmp_path.iterdir())
