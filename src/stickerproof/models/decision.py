"""What a classifier says of some signs, and the one place that says whether that was right."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import torch
from torch import Tensor

from stickerproof.errors import StickerproofError
from stickerproof.models.predictions import FULL_TRACK, Predictions, pooled


@dataclass(frozen=True)
class Decision:
    """One row for each photo, or for each track. `trust`, `tamper` and `prove` are None where a model has none.

    `scores` (rows, classes) are log-probabilities. Where `trust` (rows, classes) is above 0, the sign passes as an
    untouched one of that class. `tamper` (rows,), from 0 to 1, says whether anything is stuck or sprayed on it.
    """

    scores: Tensor
    trust: Tensor | None = None
    tamper: Tensor | None = None
    # A proof can cost hundreds of passes, so it waits until `certified` is read.
    prove: Callable[[], Tensor] | None = field(default=None, repr=False)
    # How much more a sign's trust is than the mean of its frames': the two have thresholds of their own.
    track_bonus: float = 0.0

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def labels(self) -> Tensor:
        """The best guess, (rows,)."""
        return self.scores.argmax(1)

    @property
    def label_trust(self) -> Tensor | None:
        return None if self.trust is None else self.trust.gather(1, self.labels[:, None])[:, 0]

    @property
    def trusted(self) -> Tensor | None:
        """Whether the label's trust is above 0, (rows,)."""
        return None if (trust := self.label_trust) is None else trust > 0

    @cached_property
    def certified(self) -> Tensor | None:
        """Whether the model's `guarantee` holds for the label, (rows,)."""
        return self.prove() if self.prove else None

    @property
    def vouched(self) -> Tensor:
        """Whether the label comes without a warning, (rows,). A model that has no trust never warns."""
        trusted = self.trusted
        return torch.ones_like(self.labels, dtype=torch.bool) if trusted is None else trusted

    def outcomes(self, truth: Tensor) -> Outcomes:
        """Hold the answers against the true labels.

        >>> scores, trust = torch.eye(2)[[0, 1, 1]], torch.tensor([[-1.0, 1], [1, -1], [1, 1]])
        >>> Decision(scores, trust).outcomes(torch.tensor([0, 0, 0])).silent
        tensor([False, False,  True])
        """
        right, vouched = self.labels == truth, self.vouched
        return Outcomes(right, ~right & ~vouched, ~right & vouched)

    def map(self, function: Callable[[Tensor], Tensor]) -> Decision:
        """Apply `function` to every tensor, as to pick rows or to change device."""
        tensors = {name: function(value) for name, value in self.tensors().items()}
        prove = self.prove
        return replace(self, **tensors, prove=prove and (lambda: function(prove())))  # type: ignore[arg-type]

    def tensors(self) -> dict[str, Tensor]:
        """The tensors that this decision has, by the names of their fields."""
        named = {"scores": self.scores, "trust": self.trust, "tamper": self.tamper}
        return {name: value for name, value in named.items() if value is not None}

    @staticmethod
    def join(parts: Sequence[Decision]) -> Decision:
        """The rows of several decisions of one model, in order."""
        return Decision.gather(iter(parts), sum(map(len, parts)))

    @staticmethod
    def gather(parts: Iterator[Decision], rows: int) -> Decision:
        """`join` parts as they are made. Kept in a list, they would fragment the heap, by a megabyte a large photo."""
        first = next(parts)
        tensors = {name: values.new_empty(rows, *values.shape[1:]) for name, values in first.tensors().items()}
        proofs, end = [], 0
        for part in chain([first], parts):
            start, end = end, end + len(part)
            for name, values in part.tensors().items():
                tensors[name][start:end] = values
            proofs += [part.prove] if part.prove else []
        prove = (lambda: torch.cat([proof() for proof in proofs])) if proofs else None
        return replace(first, **tensors, prove=prove)  # type: ignore[arg-type]

    def of_signs(self, frames: Tensor) -> Decision:
        """Pool the rows that each row of `frames`, (signs, any), names."""
        owners = torch.arange(len(frames)).repeat_interleave(frames.shape[1])
        return self.map(lambda values: values[frames.flatten()]).by_track(owners)

    def by_track(self, tracks: Tensor) -> Decision:
        """Pool the rows that share a number in `tracks` (rows,), in order of first appearance.

        A sign is certified when all its frames are, and agree: then their mean cannot put another class first.
        """
        rows = _in_order_of_appearance(tracks, len(self)).to(self.scores.device)
        frames = rows.bincount()

        def total(values: Tensor) -> Tensor:
            return values.new_zeros(len(frames), *values.shape[1:]).index_add(0, rows, values)

        def mean(values: Tensor) -> Tensor:
            return total(values / frames[rows].view(-1, *[1] * (values.ndim - 1)))

        means, prove = pooled(self.tensors(), mean, frames[:, None], self.track_bonus), self.prove
        scores = means["scores"].log_softmax(1)
        return Decision(
            scores,
            means.get("trust"),
            means.get("tamper"),
            prove and (lambda: total((prove() & (self.labels == scores.argmax(1)[rows])).long()) == frames),
        )

    def as_predictions(self) -> Predictions:
        fields, prove = {name: values.numpy(force=True) for name, values in self.tensors().items()}, self.prove
        return Predictions(fields, self.track_bonus, prove and (lambda: prove().tolist()))


@dataclass(frozen=True)
class Outcomes:
    """Each answer is exactly one of these: right, flagged (wrong, but not trusted) or silent (wrong and trusted)."""

    right: Tensor
    flagged: Tensor
    silent: Tensor


def long_tracks(tracks: Tensor) -> list[Tensor]:
    """The rows of each track that has at least `FULL_TRACK` frames."""
    order = tracks.argsort(stable=True)
    return [rows for rows in order.split(tracks.unique(return_counts=True)[1].tolist()) if len(rows) >= FULL_TRACK]


def lead_of(values: Tensor, classes: Tensor) -> Tensor:
    """How far each row's value for its class, (rows,), is ahead of its best for any other."""
    return values.gather(1, classes[:, None])[:, 0] - values.scatter(1, classes[:, None], -torch.inf).amax(1)


def _in_order_of_appearance(tracks: Tensor, count: int) -> Tensor:
    tracks = torch.as_tensor(tracks).cpu()
    if tracks.shape != (count,) or tracks.is_floating_point():
        raise StickerproofError(f"tracks must be {count} integers, one for each image, not {tuple(tracks.shape)}")
    distinct, rows = tracks.unique(return_inverse=True)
    firsts = torch.full((len(distinct),), count).scatter_reduce(0, rows, torch.arange(count), "amin")
    return firsts.argsort().argsort()[rows]
