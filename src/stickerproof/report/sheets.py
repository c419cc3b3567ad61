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
from reportlab.pdfgen.canvas import FILL_NON_ZERO, Canvas
from torch import Tensor

from stickerproof.data.faces import FILL
from stickerproof.data.tensors import to_pixels
from stickerproof.errors import UsageError
from stickerproof.report.lettering import legible, outlines

PAPERS = {"a4": A4, "letter": LETTER}
MARGIN = 12 * mm
POINTS = 8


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
            place = f", row {row + 1} of {rows}, column {column + 1} of {columns}" if paper else ""
            _write_caption(canvas, legible(title, 60), f"{place}. Print at 100%: the bar is 50 mm.")
            canvas.line(MARGIN, page[1] - MARGIN / 2, MARGIN + 50 * mm, page[1] - MARGIN / 2)
            frame = canvas.beginPath()
            frame.rect(MARGIN, MARGIN, across, down)
            canvas.setLineWidth(0.2)
            canvas.clipPath(frame, stroke=bool(paper))
            canvas.translate(MARGIN - column * across, MARGIN + (row + 1) * down - height)
            draw()
            canvas.showPage()


def _write_caption(canvas: Canvas, title: str, advice: str) -> None:
    """A PDF's built-in fonts have only Western letters, so any other title is drawn as shapes."""
    canvas.setFont("Helvetica", POINTS)
    if title.isascii():
        canvas.drawString(MARGIN, MARGIN / 2, title + advice)
        return
    path, right = canvas.beginPath(), MARGIN
    for polygon in outlines(title, POINTS):
        start, *corners = polygon + np.array([MARGIN, MARGIN / 2])
        path.moveTo(*start)
        for x, y in corners:
            path.lineTo(x, y)
            right = max(right, x)
    canvas.drawPath(path, stroke=0, fill=1, fillMode=FILL_NON_ZERO)
    canvas.drawString(right + 0.5, MARGIN / 2, advice)


def sticker_sheets(
    layouts: Iterable[tuple[str, Tensor, Tensor, float]], width_mm: float, paper: str | None = None
) -> bytes:
    """Each (title, decal, face, width over height) on a page of its own size, or across sheets of `paper`."""
    canvas = Canvas(io.BytesIO(), paper_size(paper) or A4, invariant=True)
    for number, (title, decal, face, aspect) in enumerate(layouts):
        width, height = width_mm * mm / FILL, width_mm * mm / FILL / aspect
        canvas.beginForm(f"layout{number}", 0, 0, width, height)
        _draw_stickers(canvas, decal, face, width, height)
        canvas.endForm()
        add_pages(canvas, title, width, height, paper, partial(canvas.doForm, f"layout{number}"))
    if canvas.getPageNumber() == 1:
        canvas.drawString(MARGIN, MARGIN, "No attack succeeded, so there are no stickers to print.")
    return bytes(canvas.getpdfdata())


def _draw_stickers(canvas: Canvas, decal: Tensor, face: Tensor, width: float, height: float) -> None:
    """The stickers, their cut lines, and the sign's outline in dashes."""
    paint = (
        torch.cat([decal[:3] / decal[3:].clamp(min=1e-3), decal[3:]]).repeat_interleave(4, 1).repeat_interleave(4, 2)
    )
    canvas.drawImage(ImageReader(Image.fromarray(to_pixels(paint))), 0, 0, width, height, mask="auto")
    canvas.setLineWidth(1)
    for mask, dashes in ((decal[3] > 0.5, []), (face, [8, 8])):
        fine = np.kron(mask.cpu().numpy(), np.ones((16, 16))).astype(np.uint8)
        canvas.setDash(dashes)
        for outline in cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            corners = cv2.approxPolyDP(outline, 16 if dashes else 1, True)[:, 0] + 0.5
            points = corners / fine.shape[::-1] * (width, -height) + (0, height)
            canvas.lines(np.hstack([points, np.roll(points, 1, 0)]).tolist())
