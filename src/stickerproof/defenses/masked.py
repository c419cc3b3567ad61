"""Mask, repair and vote: the defences of Zhao and Stamm, section 5, as a product of parts."""

import itertools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import gradient_for, in_chunks, straight_through
from stickerproof.defenses.inpainter import Inpainter
from stickerproof.defenses.masks import Selector
from stickerproof.defenses.repairs import Repair
from stickerproof.models.classifier import Classifier, Defended, Explanation
from stickerproof.models.decision import Decision

# From log-probabilities (batch, views, classes) and which views exist (batch, views, 1), to (batch, classes).
type Fusion = Callable[[Tensor, Tensor], Tensor]

ROUNDS = (8, 14, 24, 40, 64, 128, 256, 512)  # masks seen, when a vote may stop
STANDARD_ERRORS = 3


def softmax_fusion(scores: Tensor, present: Tensor) -> Tensor:
    """Eqs. 7 and 8: the log of the mean probability."""
    return scores.masked_fill(~present, -torch.inf).logsumexp(1) - present.sum(1).log()


def majority_vote(scores: Tensor, present: Tensor) -> Tensor:
    """Eq. 6: log vote shares. Half a vote, shared out by mean probability, breaks ties and carries the gradient."""
    soft = softmax_fusion(scores, present)
    votes = (F.one_hot(scores.argmax(2), scores.shape[2]) * present).sum(1)
    shares = torch.logaddexp(votes.log(), soft - torch.tensor(2.0).log())
    return straight_through(shares.log_softmax(1), soft)


FUSIONS: dict[str, Fusion] = {"mv": majority_vote, "sf": softmax_fusion}


def is_settled(fusion: Fusion, views: Tensor, total: int) -> Tensor:
    """Whether the leader of the (batch, seen, classes) views so far will all but surely lead among all `total`."""
    seen, alone = views.shape[1], views.flatten(0, 1)[:, None]
    ballots = fusion(alone, torch.ones_like(alone[..., :1], dtype=torch.bool)).exp().view_as(views)
    leader = ballots.sum(1, keepdim=True).argmax(2, keepdim=True)
    leads = ballots.take_along_dim(leader, 2) - ballots
    # One imagined dissenter keeps a short unanimous run from looking certain.
    error = ((leads.var(1) + 1 / seen) / seen * (1 - seen / total)).sqrt()
    return (leads.mean(1) > STANDARD_ERRORS * error).scatter(1, leader[:, 0], True).all(1)


class Masked(Defended):
    """With a `fusion`, repairs each mask on its own copy and fuses the answers; without, one after another (eq. 5).

    `settles` is for masks that are a random sample: an image's vote then stops once its outcome is clear.
    `small` is the same defence around a large model's stand-in.
    """

    exists: Tensor

    def __init__(
        self,
        model: Classifier,
        selector: Selector,
        repair: Repair | Inpainter,
        fusion: Fusion | None = None,
        settles: bool = False,
        small: Classifier | None = None,
    ) -> None:
        super().__init__(model)
        self.selector, self.repair, self.fusion, self.small = selector, repair, fusion, small
        self.register_buffer("exists", selector.masks.flatten(1).any(1, keepdim=True))
        self.rounds = [*(end for end in ROUNDS if settles and end < selector.count), selector.count]
        self.passes = model.passes * (selector.count + 1)
        self.to(model.device)

    @property
    def stand_in(self) -> Classifier | None:
        return self.small

    def scores(self, images: Tensor, sources: Tensor | None = None) -> Tensor:
        """Score images; `sources` are their true classes, which only Gtd(k) reads."""
        with gradient_for(images):
            return in_chunks(self._scores, images, *([] if sources is None else [sources]))

    def judge(self, images: Tensor, sources: Tensor | None = None) -> Decision:
        return self.with_warnings(Decision(self.scores(images, sources)), images)

    def _scores(self, images: Tensor, sources: Tensor | None = None) -> Tensor:
        numbers = self.selector(self.model, images, sources)
        if self.fusion is None:
            return self.model.scores(self._in_sequence(images, numbers))
        views = images.new_zeros(*numbers.shape, len(self.classes))
        present = torch.zeros_like(views[..., :1], dtype=torch.bool)
        undecided = torch.arange(len(images), device=images.device)
        for start, end in itertools.pairwise([0, *self.rounds]):
            if start:
                undecided = undecided[~is_settled(self.fusion, views[undecided, :start].detach(), numbers.shape[1])]
                if not len(undecided):
                    break
            chosen = numbers[undecided, start:end]
            views[undecided, start:end] = self._views(images, undecided, chosen)
            present[undecided, start:end] = self.exists[chosen]
        present[:, 0] = True  # with no mask at all, the image itself is the one view
        return self.fusion(views, present)

    def _views(self, images: Tensor, owners: Tensor, numbers: Tensor) -> Tensor:
        """Score `images[owners]` under each of their masks, (owners, k, classes)."""
        scores = in_chunks(
            lambda owner, number: self.model.scores(self._repaired(images.index_select(0, owner), number)),
            owners.repeat(numbers.shape[1]),  # mask by mask, so that each stays in the processor's cache
            numbers.T.flatten(),
            size=self.size,
        )
        return scores.unflatten(0, (-1, len(owners))).transpose(0, 1)

    def _repaired(self, images: Tensor, numbers: Tensor) -> Tensor:
        return self.repair(images, numbers if isinstance(self.repair, Inpainter) else self.selector.masks[numbers])

    def _in_sequence(self, images: Tensor, numbers: Tensor) -> Tensor:
        for number in numbers.unbind(1):
            images = self._repaired(images, number)
        return images

    def explain(self, images: Tensor) -> Explanation:
        """A parallel defence shows its first mask."""
        images = self.prepare(images)
        numbers = self.selector(self.model, images)[:, : 1 if self.fusion else None]
        masks = self.selector.masks[numbers].any(1).float()
        return Explanation(self._in_sequence(images, numbers), masks, self.model.explain(images).tamper)
