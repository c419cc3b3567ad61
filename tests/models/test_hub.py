import json
import sys

import pytest
import torch
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.tensors import quantize, to_pixels

IMAGES = quantize(Dice(3).uniform(0, 1, 2, 3, 32, 32) * torch.tensor([0.2, 1, 0.6]).view(3, 1, 1))
VIT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8, "image_size": 32}
SQUARE = {"height": 32, "width": 32}


def save_vit(folder, processor=None, dtype=torch.float32, auto=transformers.AutoModelForImageClassification):
    """A tiny ViT. A processor's settings are only those given, so that the library's defaults count."""
    config = transformers.ViTConfig(**VIT, initializer_range=0.2, id2label={0: "crane", 1: "stop", 2: "crane"})
    with Dice().as_global():
        net = auto.from_config(config).to(dtype)
    net.save_pretrained(folder)
    settings = processor or {"image_processor_type": "ViTImageProcessor", "size": SQUARE}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return net.float().eval()


@pytest.mark.parametrize(
    "settings",
    [
        {"image_processor_type": "ViTImageProcessor", "size": SQUARE},
        {"image_processor_type": "ViTImageProcessor", "do_resize": False, "do_rescale": False, "image_std": [99] * 3},
        {"image_processor_type": "MobileViTImageProcessor", "size": {"shortest_edge": 32}, "crop_size": SQUARE},
        {"image_processor_type": "EfficientNetImageProcessor", "size": SQUARE, "image_mean": [0.4, 0.5, 0.6]},
        {"image_processor_type": "EfficientNetImageProcessor", "size": SQUARE, "rescale_offset": True},
    ],
    ids=["ViT's defaults", "unscaled", "MobileViT", "EfficientNet", "EfficientNet with an offset"],
)
def test_a_model_is_fed_as_its_own_processor_feeds_it(settings, tmp_path):
    net = save_vit(tmp_path, settings)
    pictures = [Image.fromarray(pixels) for pixels in to_pixels(IMAGES)]
    wanted = net(**AutoImageProcessor.from_pretrained(tmp_path)(pictures, return_tensors="pt")).logits.log_softmax(1)
    torch.testing.assert_close(sp.load(f"hf:{tmp_path}")(IMAGES), wanted, atol=1e-4, rtol=0)


def test_half_weights_and_equal_labels(tmp_path, capfd):
    net = save_vit(tmp_path, dtype=torch.float16)
    capfd.readouterr()
    model = sp.load(f"hf:{tmp_path}")
    assert capfd.readouterr() == ("", "")
    assert model.classes == ["crane (0)", "stop", "crane (2)"]
    torch.testing.assert_close(model(IMAGES), net(2 * IMAGES - 1).logits.log_softmax(1))


def test_a_backbone_is_not_given_a_random_head(tmp_path):
    save_vit(tmp_path, auto=transformers.AutoModel)
    with pytest.raises(sp.StickerproofError, match="is not a trained classifier: it lacks the weights classifier"):
        sp.load(f"hf:{tmp_path}")


def test_a_timm_model_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": {}}))
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(sp.StickerproofError, match="pip install timm torchvision"):
        sp.load(f"hf:{tmp_path}")
    with pytest.raises(sp.StickerproofError, match="give hf:timm/resnet18"):
        sp.load("timm/resnet18")
