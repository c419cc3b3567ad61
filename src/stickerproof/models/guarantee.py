"""What a certificate promises."""

from dataclasses import dataclass

from stickerproof.data.images import Size


@dataclass(frozen=True)
class Guarantee:
    """The answer is proved against `boxes` boxes, anywhere and with any content, each of `box` model pixels."""

    rule: str
    box: Size
    boxes: int = 1
