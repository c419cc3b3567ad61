import av
import numpy as np
import pytest
from PIL import Image

from stickerproof import StickerproofError
from stickerproof.data.images import RUN_MARKER
from stickerproof.scanning.frames import Frame
from stickerproof.scanning.sources import Feed, find_sources
from stickerproof.scanning.video import read_video, write_video


def difference(one, other):
    return np.abs(one.astype(float) - other).mean()


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_phones_video_comes_upright(tmp_path, drive, record, turns):
    stored = [np.rot90(frame, -turns) for frame in drive.frames[:2]]
    first, _ = read_video(record(tmp_path / "phone.mov", stored, rotation=90 * turns))
    assert difference(first.pixels, drive.frames[0]) < 4


def test_a_variable_frame_rate_survives_reading_and_writing(tmp_path, drive, record):
    times = [0, 0.03, 0.06, 0.5, 0.52, 1.4]
    path = record(tmp_path / "in.mkv", drive.frames[:6], [5 + time for time in times])
    write_video(tmp_path / "out.mp4", read_video(path))
    for file in (path, tmp_path / "out.mp4"):
        assert [frame.time for frame in read_video(file)] == pytest.approx(times, abs=1e-3)


def test_odd_sizes_are_written_as_any_player_needs(tmp_path):
    pixels = np.full((33, 47, 3), (200, 30, 40), np.uint8)
    write_video(tmp_path / "out.mp4", [Frame(0, 0, lambda: pixels)])
    with av.open(tmp_path / "out.mp4") as container:
        (frame,) = container.decode(video=0)
        assert (container.streams[0].cctx.codec.name, frame.format.name, frame.width) == ("h264", "yuv420p", 48)
    assert difference(frame.to_ndarray(format="rgb24"), pixels[0, 0]) < 3


@pytest.mark.parametrize("harm", ["cut", "overwritten"])
@pytest.mark.parametrize(
    ("suffix", "codec"), [(".mp4", "libx264"), (".mkv", "libx264"), (".avi", "mpeg4"), (".ts", "libx264")]
)
def test_damage_gives_the_frames_before_it_and_then_an_error(tmp_path, drive, record, suffix, codec, harm):
    path = record(tmp_path / f"clip{suffix}", drive.frames[:30], codec=codec)
    assert len(list(read_video(path))) == 30
    whole = path.read_bytes()
    middle = len(whole) * 6 // 10
    path.write_bytes(whole[:middle] + (bytes(6000) + whole[middle + 6000 :] if harm == "overwritten" else b""))
    frames = []
    with pytest.raises(StickerproofError, match=rf"clip\{suffix}: is damaged after \d+ frames"):
        frames.extend(read_video(path))
    assert 3 < len(frames) < 25


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
        ("empty.mp4", ""),
    ],
)
def test_a_playlist_is_not_a_video(tmp_path, drive, record, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "other.ts", drive.frames[:2])
    (tmp_path / name).write_text(text)
    with pytest.raises(StickerproofError, match="is not a video"):
        next(read_video(tmp_path / name))


def test_a_name_is_only_ever_a_file(tmp_path, drive, record, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "other.ts", drive.frames[:2])
    with pytest.raises(StickerproofError, match="not a file or a folder"):
        find_sources(["concat:other.ts"], False, 15)
    record(tmp_path / "concat:other.ts", drive.frames[:3])
    (source,) = find_sources(["concat:other.ts"], False, 15)
    assert len(list(source.frames())) == 3


def test_stills_are_separate_unless_they_are_a_sequence(tmp_path):
    for name in ("a/10.png", "a/2.PNG", "a/._2.png", "b/1.jpg", "__MACOSX/1.png", "out/1.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    (tmp_path / "a/clip.MOV").touch()
    (tmp_path / "out" / RUN_MARKER).touch()
    for sequence, groups in (
        (False, [["2.PNG"], ["10.png"], ["clip.MOV"], ["1.jpg"]]),
        (True, [["2.PNG", "10.png"], ["clip.MOV"], ["1.jpg"]]),
    ):
        sources = find_sources([tmp_path, tmp_path / "b/1.jpg"], sequence, 15)
        assert [[file.name for file in source.files] for source in sources] == groups


def test_frames_from_python_may_bring_their_own_times(drive):
    assert [frame.time for frame in Feed([(100, drive.frames[0]), (100.5, drive.frames[1])], 15).frames()] == [0, 0.5]
    with pytest.raises(StickerproofError, match="seconds"):
        list(Feed([(True, drive.frames[0])], 15).frames())  # what OpenCV's read() returns
    with pytest.raises(StickerproofError, match="RGB bytes"):
        next(Feed([drive.frames[0] / 255], 15).frames()).read()
