"""Self-contained HTML pages. Every value is escaped, and every picture is embedded."""

import base64

import jinja2
from torch import Tensor

from stickerproof.data.tensors import to_png
from stickerproof.report import text


def data_url(content: bytes | Tensor, kind: str = "png") -> str:
    encoded = base64.b64encode(to_png(content) if isinstance(content, Tensor) else content)
    return f"data:image/{kind};base64,{encoded.decode()}"


def page(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stickerproof.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(value=text.value, interval=text.interval, counts=text.counts, url=data_url)
    return environment.get_template(f"{template}.html").render(values)
