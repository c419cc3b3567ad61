"""A design's results as a short table for the terminal, headings first."""

from stickerproof.redesign.assessment import ViewResult
from stickerproof.report.text import in_full


def design_table(views: list[ViewResult]) -> list[list[str]]:
    rows = [
        [f"{row.camera}, {f'{row.width} px' if row.width else 'all'}", in_full(row.clean), in_full(row.certified)]
        for row in views
    ]
    return [["Camera, sign width", "Clean accuracy", "Certified accuracy"], *rows]
