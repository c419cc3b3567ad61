"""Draw docs/drive.jpg: two moments of the demo's rendered drive."""

import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image

import stickerproof as sp

MOMENTS = (21, 43)  # frames


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sp.demo(folder)
        with av.open(next(Path(folder).glob("drive/annotated/*.mp4"))) as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    first, second = (frames[moment] for moment in MOMENTS)
    picture = np.hstack([first, np.full((len(first), 8, 3), 255, np.uint8), second])
    Image.fromarray(picture).save(Path(__file__).parent.parent / "docs/drive.jpg", quality=90, subsampling=0)


if __name__ == "__main__":
    main()
