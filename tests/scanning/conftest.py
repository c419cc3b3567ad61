from fractions import Fraction

import av
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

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
            stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
            clock = Fraction(1, 15 if times is None else 1000)
            stream.cctx.time_base = clock
            if rotation:
                stream.set_display_rotation(rotation)
            for index, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts, frame.time_base = index if times is None else round(times[index] / clock), clock
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def save_detector():
    """Write a detector with fixed outputs. A -1 stands for 0.9 times the image's red, so wrong pixels show."""
    return _save_detector


@pytest.fixture
def fixed_detector(tmp_path):
    """Always finds one sign, in the same place."""
    metadata = {"names": "['sign']", "stride": "32"}
    return _save_detector(tmp_path / "d.onnx", {"out": [[[30, 20, 70, 60, 0.9, 0]]]}, metadata=metadata)


def _save_detector(path, outputs, pixels="rgb-1", metadata=(), shape=(1, 3, 96, 160), first=None):
    constants = {"red": np.array([2 * pixels.startswith("bgr")]), "scale": np.float32(0.9 / int(pixels[4:]))}
    nodes = [
        helper.make_node("Gather", ["images", "red"], ["plane"], axis=1),
        helper.make_node("ReduceMax", ["plane"], ["most"], keepdims=0),
        helper.make_node("Mul", ["most", "scale"], ["score"]),
    ]
    if first:
        nodes, constants = first[0] + nodes, first[1] | constants
    described = []
    for name, values in outputs.items():
        values = np.asarray(values, np.int64 if name in ("labels", "num_dets") else np.float32)
        constants |= {f"{name}.fixed": values, f"{name}.where": values == -1}
        if values.dtype == np.int64:
            nodes.append(helper.make_node("Identity", [f"{name}.fixed"], [name]))
        else:
            nodes.append(helper.make_node("Where", [f"{name}.where", "score", f"{name}.fixed"], [name]))
        described.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), None))
    images = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, shape)
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "detector", [images], described, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, dict(metadata))
    onnx.save(model, path)
    return path
