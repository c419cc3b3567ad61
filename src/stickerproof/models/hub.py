"""Image classifiers from the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from PIL import Image

from stickerproof.data.class_names import number_repeats
from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, errors_about, listing
from stickerproof.models.network import Conventions, Network

COLOURS = [(0, 0, 0), (255, 255, 255), (255, 102, 0)]  # two to measure a processor by, and one to test the result
NEEDS_TIMM = "is a timm model; run `pip install timm torchvision`, with the torchvision made for your build of PyTorch"


def load_from_hub(name: str) -> Network:
    """Load safetensors weights, never remote code, with the model's own size, scaling and normalisation."""
    origin = f"hf:{name}"
    try:
        import transformers
    except ImportError:
        raise StickerproofError(f'{origin}: needs the hub extra: pip install ".[hub]" in a clone') from None
    with errors_about(origin, "cannot load"), _quiet(transformers.logging):
        _check_timm(transformers.PretrainedConfig.get_config_dict(name)[0], origin)
        net, report = transformers.AutoModelForImageClassification.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):
            raise StickerproofError(
                f"{origin}: is not a trained classifier: it lacks the weights {listing(missing, 3)}; "
                "choose a model that was fine-tuned for image classification"
            )
        size, conventions = _measure(_processor(name), getattr(net.config, "image_size", 224), origin)
        classes = number_repeats([net.config.id2label[index] for index in range(net.config.num_labels)])
    return Network(net.float().requires_grad_(False), classes, size, conventions, origin)


def _check_timm(config: dict[str, Any], origin: str) -> None:
    if "pretrained_cfg" in config:
        try:
            import timm  # type: ignore[import-not-found,unused-ignore]  # noqa: F401
        except Exception:  # a torchvision that was built for another PyTorch raises RuntimeError
            raise StickerproofError(f"{origin}: {NEEDS_TIMM}") from None


def _processor(name: str) -> Any:
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def _measure(processor: Any, usual_size: int | Size, origin: str) -> tuple[Size, Conventions]:
    """Show the library's own processor plain colours, and read its size and arithmetic from what it makes of them."""
    height, width = (usual_size, usual_size) if isinstance(usual_size, int) else usual_size
    pictures = [Image.new("RGB", (width, height), colour) for colour in COLOURS]
    pixels = processor(images=pictures, return_tensors="pt")["pixel_values"].float()
    height, width = pixels.shape[2:]
    black, white, mixed = pixels[:, :, height // 2, width // 2]
    std = 1 / (white - black)
    for bgr in (False, True):
        conventions = Conventions(bgr=bgr, mean=(-black * std).tolist(), std=std.tolist())
        if conventions.apply(torch.tensor(COLOURS[2]).view(1, 3, 1, 1) / 255).flatten().allclose(mixed, 1e-3, 1e-3):
            return (height, width), conventions
    raise StickerproofError(
        f"{origin}: its processor does more than scale each channel; wrap both in a module, and give my.module:build"
    )


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """What the library would warn of is checked here, and said in one line."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
