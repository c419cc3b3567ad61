"""Image classifiers from the Hugging Face hub."""

from stickerproof.errors import StickerproofError, errors_about
from stickerproof.models.network import Conventions, Network


def load_from_hub(name: str) -> Network:
    """Load safetensors weights, never remote code, with the model's own size, scaling and normalisation."""
    try:
        import transformers
        from transformers.image_processing_base import ImageProcessingMixin
    except ImportError:
        raise StickerproofError(f'hf:{name}: needs the hub extra: pip install ".[hub]" in a clone') from None
    with errors_about(f"hf:{name}", "cannot load"):
        net = transformers.AutoModelForImageClassification.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False
        )
        recipe, _ = ImageProcessingMixin.get_image_processor_dict(name)
        size = recipe["crop_size"] if recipe.get("do_center_crop") else recipe["size"]
        size = size if isinstance(size, int) else size.get("shortest_edge") or (size["height"], size["width"])
        top = 255 * recipe.get("rescale_factor", 1 / 255) if recipe.get("do_rescale", True) else 255
        normalizes = recipe.get("do_normalize", True) and "image_mean" in recipe
        conventions = Conventions(
            input_range=(0, top),
            bgr=recipe.get("do_flip_channel_order", False),
            mean=recipe["image_mean"] if normalizes else (0,),
            std=recipe["image_std"] if normalizes else (1,),
        )
        classes = [net.config.id2label[index] for index in range(net.config.num_labels)]
    return Network(
        net.requires_grad_(False), classes, (size, size) if isinstance(size, int) else size, conventions, f"hf:{name}"
    )
