"""How much of a job's time goes to its networks' forward and backward passes."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from torch import Tensor
from torch.autograd import Variable

from stickerproof.models.architectures import LisaCNN, SignNet
from stickerproof.models.mark_net import MarkNet
from stickerproof.models.verifier_net import Reading, VerifierNet
from stickerproof.redesign.window_net import WindowNet

NETWORKS = [(net, "forward") for net in (LisaCNN, SignNet, WindowNet, VerifierNet, MarkNet)]


class Stopwatch:
    """Starting it twice, or stopping it twice, changes nothing."""

    def __init__(self) -> None:
        self.seconds, self.started = 0.0, 0.0

    def start(self) -> None:
        self.started = self.started or time.perf_counter()

    def stop(self, _: object = None) -> None:
        self.seconds += time.perf_counter() - self.started if self.started else 0
        self.started = 0.0

    def start_backward(self, _: Tensor) -> None:
        self.start()
        Variable._execution_engine.queue_callback(self.stop)  # for a network whose input needs no gradient


@contextmanager
def timing_passes(*others: tuple[type, str]) -> Iterator[Stopwatch]:
    """Time each call of a network, and its gradient's way from output to input."""
    watch = Stopwatch()

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(net: object, images: Tensor, *arguments: object) -> Any:
            images = images.view_as(images)  # autograd runs in reverse order, so this marks the network's end
            if images.grad_fn:
                images.register_hook(watch.stop)
            watch.start()
            result = method(net, images, *arguments)
            watch.stop()
            for output in vars(result).values() if isinstance(result, Reading) else [result]:
                if output.requires_grad:
                    output.register_hook(watch.start_backward)
            return result

        return call

    with ExitStack() as stack:
        for owner, name in (*NETWORKS, *others):
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        yield watch
