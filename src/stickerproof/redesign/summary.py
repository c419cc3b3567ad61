"""A design's results as short tables for the terminal, headings first."""

from stickerproof.redesign.assessment import ViewResult
from stickerproof.redesign.attacker import AttackResults
from stickerproof.report.text import in_full, value


def design_table(views: list[ViewResult]) -> list[list[str]]:
    rows = [
        [
            f"{row.camera}, {f'{row.width} px' if row.width else 'all'}",
            value(row.clean),
            *map(in_full, (row.untrusted, row.certified)),
        ]
        for row in views
    ]
    return [["Camera, sign width", "Clean", "Clean views untrusted", "Certified accuracy"], *rows]


def attack_table(colour: AttackResults, monochrome: AttackResults) -> list[list[str]]:
    both = colour, monochrome
    return [
        [f"Paint on {colour.area:.0%} of the face", "Colour", "Monochrome"],
        ["Silent errors, worst stickers", *(in_full(one.worst_silent_without_films) for one in both)],
        ["Silent errors, printed film too", *(in_full(one.worst_silent) for one in both)],
    ]
