"""The audit of a whole pipeline: stickers in whole frames, against the detector and whatever reads its boxes."""
