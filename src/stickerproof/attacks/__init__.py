"""Attacks that find their own stickers, within a threat."""
