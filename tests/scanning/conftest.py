from fractions import Fraction

import av
import numpy as np
import pytest

from stickerproof.scanning.drive import render_drive


@pytest.fixture(scope="session")
def drive():
    return render_drive(["stop", "yield"], size=(270, 480))


@pytest.fixture(scope="session")
def record():
    """Write frames as a camera would, at the given times in seconds."""

    def write(path, frames, times=None, rotation=0, codec="libx264"):
        options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
        with path.open("wb") as file, av.open(file, "w", options=options) as container:
            stream = container.add_stream(codec, 15, {"preset": "superfast", "crf": "18"} if codec == "libx264" else {})
            stream.height, stream.width = frames[0].shape[:2]
            clock = Fraction(1, 15 if times is None else 1000)
            stream.codec_context.time_base = clock
            if rotation:
                stream.set_display_rotation(rotation)
            for index, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts, frame.time_base = index if times is None else round(times[index] / clock), clock
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write
