"""A classifier, with its defence, as one ONNX file that is checked against the original."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import onnx
import torch
from torch import Tensor, nn

from stickerproof.compute import chunk_size
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.models.classifier import Classifier
from stickerproof.models.decision import Decision, lead_of
from stickerproof.models.modules import evaluating
from stickerproof.models.onnx_metadata import VERSION, Metadata, as_entries
from stickerproof.models.onnx_session import start_session
from stickerproof.store.portable import make_portable
from stickerproof.store.splice import splice

OPSET = 18
TOLERANCE = 0.02  # in probability, and in the units of each other output
COPIES = 32  # ONNX Runtime may take this many times PyTorch's memory, since a graph cannot skip work


def to_onnx(model: Classifier, samples: Tensor) -> bytes:
    """The file takes `images`, float (batch, 3, height, width) RGB in [0, 1], and gives the model's `Decision`.

    It is checked on `samples`, which are bytes at the model's size.
    """
    if not model.exportable:
        raise StickerproofError(
            "this defence cannot be exported: only a classifier, a classifier with what harden made for it, and "
            "a model from design can"
        )
    wanted = model.decide_all(samples).map(Tensor.cpu)
    with errors_about("export", "ONNX cannot express this model"):
        graph = splice(_trace(model, samples[:3] / 255, list(_outputs(wanted))), model)
        onnx.helper.set_model_props(
            graph, as_entries(Metadata(VERSION, model.classes, wanted.track_bonus, model.margin))
        )
        exported: bytes = graph.SerializeToString()
        _check(exported, wanted, samples.cpu())
    return exported


def _outputs(decision: Decision) -> dict[str, Tensor]:
    """The file's outputs, in their order."""
    trusted = decision.trusted
    return {"scores": decision.scores} | ({} if trusted is None else {"trusted": trusted}) | decision.tensors()


class _Judging(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(_outputs(self.model.judge(images)).values())


def _trace(model: Classifier, example: Tensor, outputs: list[str]) -> onnx.ModelProto:
    judging = _Judging(model)
    with _quiet(), torch.no_grad(), evaluating(list(judging.modules())):
        program = torch.onnx.export(
            judging,
            (example.contiguous(),),
            input_names=["images"],
            output_names=outputs,
            dynamic_shapes=[{0: "batch"}],
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    graph = make_portable(program.model_proto)
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.input, *graph.graph.output):
        del part.metadata_props[:]  # these hold stack traces, with the user's paths
    return graph


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals, and buries the cause of a failure under pages of advice."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    except torch.onnx.OnnxExporterError as error:
        raise error.__cause__ or error from None
    finally:
        logging.disable(before)


def _check(exported: bytes, wanted: Decision, pixels: Tensor) -> None:
    """Run the file on one image alone and on the rest in batches, and compare every output."""
    session = start_session(exported)
    chunks = pixels[:1], *pixels[1:].split(chunk_size(pixels.shape, pixels.device, COPIES))
    runs = [session.run(None, {"images": (chunk / 255).contiguous().numpy()}) for chunk in chunks]
    given = {
        output.name: torch.cat([torch.from_numpy(values) for values in parts])
        for output, parts in zip(session.get_outputs(), zip(*runs, strict=True), strict=True)
    }
    trusted, decision = given.pop("trusted", None), Decision(**given)  # type: ignore[arg-type]
    chances = wanted.scores.exp()
    agrees = {name: _close(given[name], values) for name, values in wanted.tensors().items()}
    agrees["scores"] = _close(decision.scores.exp(), chances, 0)
    agrees["labels"] = bool(lead_of(chances, decision.labels).min() > -TOLERANCE / 10)
    agrees["trusted"] = trusted is None or (decision.trusted is not None and trusted.equal(decision.trusted))
    if differing := [name for name, is_same in agrees.items() if not is_same]:
        raise StickerproofError(
            f"export: the ONNX file does not answer as the original does ({', '.join(differing)}), "
            "so it was not written"
        )


def _close(given: Tensor, wanted: Tensor, share: float = TOLERANCE / 10) -> bool:
    return given.shape == wanted.shape and torch.allclose(given, wanted, rtol=share, atol=TOLERANCE)
