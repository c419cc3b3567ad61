"""Video files in and out, a frame at a time."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange

from stickerproof.cores import thread_count
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.files import replacing
from stickerproof.scanning.detections import Pixels
from stickerproof.scanning.frames import Frame

SUFFIXES = frozenset(
    ".mp4 .m4v .mov .3gp .mkv .webm .avi .ts .mts .m2ts .mpg .mpeg .flv .wmv .asf .ogv .gif "
    ".h264 .264 .h265 .hevc .mjpeg .y4m".split()
)
# Containers that hold their own frames. A playlist could make the decoder open any file or address.
FORMATS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,gif,h264,hevc,mjpeg,yuv4mpegpipe"
STATE_THEIR_LENGTH = ("mov", "matroska", "avi", "flv")  # for others it is an estimate
USUAL_FPS = 30
SHORTFALL = 0.25  # seconds by which a whole video may end before its stated length
CLOCK = Fraction(1, 90_000)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with errors_about(path, "cannot read the video"), path.open("rb") as file:  # so its name is never taken for a URL
        try:
            container = av.open(
                file,
                "r",
                container_options={"format_whitelist": FORMATS, "protocol_whitelist": "none"},
            )
        except av.FFmpegError, OSError:
            raise StickerproofError(f"{path}: is not a video, or is damaged before its first frame") from None
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.cctx:
                raise StickerproofError(f"{path}: has no video that can be decoded")
            yield container, stream


def count_frames(path: Path) -> int:
    """About how many frames a video has, or 0 if it does not say."""
    with _opened(path) as (container, stream):
        return stream.frames or round((container.duration or 0) / av.time_base * (stream.average_rate or 0))


def read_video(path: Path) -> Iterator[Frame]:
    """Yield upright frames with their own times. At any damage, stop with an error."""
    count, time, origin = 0, 0.0, None
    with _opened(path) as (container, stream):
        step = 1 / float(stream.guessed_rate or USUAL_FPS)
        tick = float(stream.time_base or step)
        try:
            for picture in _decoded(container, stream):
                # By the stream's clock: the last frames before damage can lack their own.
                stamp = time + step + (origin or 0) if picture.pts is None else picture.pts * tick
                if origin is None or stamp - origin <= time:  # clips that were joined start their clocks again
                    origin = stamp - (time + step if count else 0)
                time = stamp - origin
                yield Frame(count, time, partial(_upright, picture))
                count += 1
        except (av.FFmpegError, EOFError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StickerproofError(f"{path}: is damaged after {count} frames ({time:.1f} s): {cause}") from None
    if not count:
        raise StickerproofError(f"{path}: has no frames")


def _decoded(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    # Most decoders paint over damage without a word. H.264's marks the frame, and would explode at harmless notes.
    stream.cctx.options = {} if stream.cctx.name == "h264" else {"err_detect": "explode"}
    stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", thread_count()
    has_begun, end, slack = False, 0.0, SHORTFALL
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            length = float((packet.duration or 0) * packet.time_base)
            end, slack = max(end, float(packet.pts * packet.time_base) + length), max(slack, length)
        if packet.stream_index != stream.index:
            continue
        if packet.is_corrupt:
            yield from stream.decode()
            raise EOFError("a frame is incomplete")
        has_begun = has_begun or packet.is_keyframe  # a clip cut from a stream may start between key frames
        for picture in stream.decode(packet) if has_begun else ():
            if picture.is_corrupt:
                raise EOFError("a frame cannot be decoded")
            yield picture
    stated = (container.duration or 0) / av.time_base
    if container.format.name.startswith(STATE_THEIR_LENGTH) and 0 < end < stated - slack:
        raise EOFError(f"it should last {stated:.1f} s")


def _upright(picture: av.VideoFrame) -> Pixels:
    """A phone stores its sensor's rows, and a note of how it was held."""
    pixels = picture.to_ndarray(format="rgb24")
    return np.ascontiguousarray(np.rot90(pixels, round(picture.rotation / 90)), np.uint8)


def write_video(path: Path, frames: Iterable[Frame], quality: int = 23) -> None:
    """Write H.264 that any player opens, keeping each frame's time. A lower `quality` number is better."""
    frames = iter(frames)
    start = list(itertools.islice(frames, 2))
    if not start:
        return
    height, width = (side + side % 2 for side in start[0].pixels.shape[:2])  # the format needs even sides
    step = start[-1].time - start[0].time or 1 / USUAL_FPS
    with (
        replacing(path) as partial_file,
        partial_file.open("wb") as file,
        av.open(file, "w", "mp4") as container,
    ):
        rate = Fraction(min(max(1 / step, 1), 240)).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": str(quality), "bf": "0"})
        assert isinstance(stream, av.VideoStream)
        codec = stream.cctx
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.time_base, codec.thread_count = CLOCK, thread_count()
        codec.colorspace, codec.color_range = 6, ColorRange.MPEG  # BT.601, which OpenCV converts to
        tick = -1
        for frame in itertools.chain(start, frames):
            pixels: Any = frame.pixels
            if pixels.shape[:2] != (height, width):
                pixels = cv2.resize(pixels, (width, height))
            picture = av.VideoFrame.from_ndarray(
                np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p"
            )
            tick = max(tick + 1, round(frame.time / CLOCK))
            picture.pts, picture.time_base = tick, CLOCK
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
