"""True-size PDF pages, and stickers on them."""

import io
import math
from collections.abc import Callable, Iterable
from functools import partial

import cv2
import numpy as np
import torch
from PIL import Image
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from torch import Tensor

from stickerproof.data.tensors import to_pixels
from stickerproof.errors import UsageError
from stickerproof.scene.faces import FILL

PAPERS = {"a4": A4, "letter": LETTER}
MARGIN = 12 * mm


def paper_size(paper: str | None) -> tuple[float, float] | None:
    if paper and paper.lower() not in PAPERS:
        raise UsageError(f"unknown paper {paper!r}; choose from: {', '.join(PAPERS)}")
    return PAPERS[paper.lower()] if paper else None


def add_pages(
    canvas: Canvas, title: str, width: float, height: float, paper: str | None, draw: Callable[[], None]
) -> None:
    """Draw something of `width` by `height` points on one page that fits it, or across sheets of `paper`."""
    page = paper_size(paper) or (width + 2 * MARGIN, height + 2 * MARGIN)
    across, down = page[0] - 2 * MARGIN, page[1] - 2 * MARGIN
    rows, columns = math.ceil(height / down - 1e-6), math.ceil(width / across - 1e-6)
    for row in range(rows):
        for column in range(columns):
            canvas.setPageSize(page)
            canvas.setFont("Helvetica", 8)
            place = f", row {row + 1} of {rows}, column {column + 1} of {columns}" if paper else ""
            canvas.drawString(MARGIN, MARGIN / 2, f"{title[:60]}{place}. Print at 100%: the bar is 50 mm.")
            canvas.line(MARGIN, page[1] - MARGIN / 2, MARGIN + 50 * mm, page[1] - MARGIN / 2)
            frame = canvas.beginPath()
            frame.rect(MARGIN, MARGIN, across, down)
            canvas.setLineWidth(0.2)
            canvas.clipPath(frame, stroke=bool(paper))
            canvas.translate(MARGIN - column * across, MARGIN + (row + 1) * down - height)
            draw()
            canvas.showPage()


def sticker_sheets(layouts: Iterable[tuple[str, Tensor, Tensor, float]], width_mm: float) -> bytes:
    """A page for each (title, decal, face, width over height): stickers, cut lines and the sign's outline."""
    canvas = Canvas(io.BytesIO(), invariant=True)

    def draw(decal: Tensor, face: Tensor, width: float, height: float) -> None:
        paper = (
            torch.cat([decal[:3] / decal[3:].clamp(min=1e-3), decal[3:]])
            .repeat_interleave(4, 1)
            .repeat_interleave(4, 2)
        )
        canvas.drawImage(ImageReader(Image.fromarray(to_pixels(paper))), 0, 0, width, height, mask="auto")
        canvas.setLineWidth(1)
        for mask, dashes in ((decal[3] > 0.5, []), (face, [8, 8])):
            fine = np.kron(mask.cpu().numpy(), np.ones((16, 16))).astype(np.uint8)
            canvas.setDash(dashes)
            for outline in cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
                corners = cv2.approxPolyDP(outline, 16 if dashes else 1, True)[:, 0] + 0.5
                points = corners / fine.shape[::-1] * (width, -height) + (0, height)
                canvas.lines(np.hstack([points, np.roll(points, 1, 0)]).tolist())

    for title, decal, face, aspect in layouts:
        width, height = width_mm * mm / FILL, width_mm * mm / FILL / aspect
        add_pages(canvas, title, width, height, None, partial(draw, decal, face, width, height))
    if canvas.getPageNumber() == 1:
        canvas.drawString(MARGIN, MARGIN, "No attack succeeded, so there are no stickers to print.")
    return bytes(canvas.getpdfdata())
