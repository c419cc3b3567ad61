"""From whole frames and video to one answer for each sign: decode, detect, track, decide."""
