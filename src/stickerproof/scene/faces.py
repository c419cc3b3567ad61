"""The scene's names for `data.faces`."""

from stickerproof.data.faces import (
    DEFAULT_FACE,
    FILL,
    GRID,
    SHAPES,
    Faces,
    face_mask,
    faces_of,
    read_mask,
    usual_aspect,
)

__all__ = ["DEFAULT_FACE", "FILL", "GRID", "SHAPES", "Faces", "face_mask", "faces_of", "read_mask", "usual_aspect"]
