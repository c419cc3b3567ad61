"""The physical world: signs, their faces, stickers and the camera."""
