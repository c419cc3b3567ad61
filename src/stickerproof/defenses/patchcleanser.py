"""PatchCleanser (Xiang et al. 2022): double masking on pixels, for any classifier."""

import torch
from torch import Tensor

from stickerproof.compute import gradient_for, in_chunks
from stickerproof.data.images import Size
from stickerproof.defenses.certificates import most_common, spans, two_round_answer, with_answer_on_top
from stickerproof.defenses.masked import softmax_fusion
from stickerproof.models.classifier import Classifier, Defended
from stickerproof.models.decision import Decision
from stickerproof.models.guarantee import Guarantee

MASKS_ACROSS = 6


class PatchCleanser(Defended):
    masks: Tensor

    def __init__(self, model: Classifier, box: Size) -> None:
        super().__init__(model)
        self.guarantee = Guarantee("double-masking", box)
        rows, columns = (
            spans(side, extent, max(1, -(-(side - extent + 1) // MASKS_ACROSS)), model.device)
            for side, extent in zip(model.size, box, strict=True)
        )
        self.register_buffer("masks", (rows[:, None, :, None] & columns[None, :, None, :]).flatten(0, 1)[:, None])
        self.passes = model.passes * 4 * len(self.masks)

    def _masked(self, images: Tensor, owners: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """Score `images[owners]`, each with two masks greyed out."""

        def score(owner: Tensor, one: Tensor, other: Tensor) -> Tensor:
            hidden = self.masks.index_select(0, one) | self.masks.index_select(0, other)
            return self.model.scores(images.index_select(0, owner).lerp_(images.new_full((), 0.5), hidden.float()))

        return in_chunks(score, owners, first, second, size=self.size)

    def _one_mask(self, images: Tensor) -> Tensor:
        owners, masks = images.new_ones(len(images), len(self.masks)).nonzero().T
        return self._masked(images, owners, masks, masks).unflatten(0, (len(images), -1))

    @torch.no_grad()
    def _all_agree(self, images: Tensor, owners: Tensor, answers: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """For each case, whether all its (cases, pairs) of masks give its answer. A case stops at its first failure."""
        agrees = torch.ones_like(owners, dtype=torch.bool)
        for pairs in torch.arange(first.shape[1], device=first.device).split(12):
            live = agrees.nonzero()[:, 0]
            if not len(live):
                break
            masks = (side[live[:, None], pairs].flatten() for side in (first, second))
            scores = self._masked(images, owners[live].repeat_interleave(len(pairs)), *masks)
            agrees[live] = (scores.argmax(1).view(len(live), -1) == answers[live, None]).all(1)
        return agrees

    def scores(self, images: Tensor) -> Tensor:
        with gradient_for(images):
            return self._scores(images, self._one_mask(images))

    def _scores(self, images: Tensor, views: Tensor) -> Tensor:
        first = views.argmax(2)
        majority = most_common(first, len(self.classes))
        owners, dissenters = (first != majority[:, None]).nonzero().T
        every = torch.arange(len(self.masks), device=images.device).expand(len(owners), -1)
        is_unanimous = torch.zeros_like(first, dtype=torch.bool)
        is_unanimous[owners, dissenters] = self._all_agree(
            images, owners, first[owners, dissenters], dissenters[:, None].expand_as(every), every
        )
        fused = softmax_fusion(views, torch.ones_like(is_unanimous)[..., None])
        return with_answer_on_top(fused, two_round_answer(first, is_unanimous, majority))

    def judge(self, images: Tensor) -> Decision:
        with gradient_for(images):
            views = self._one_mask(images)
            kept = images.detach().clone(), views.detach()
            own = Decision(self._scores(images, views), prove=lambda: self._holds(*kept))
        return self.with_warnings(own, images)

    @torch.no_grad()
    def _holds(self, images: Tensor, views: Tensor) -> Tensor:
        answers = views.argmax(2)
        holds = (answers == answers[:, :1]).all(1)
        owners = holds.nonzero()[:, 0]
        # Masks that hurt most alone are paired first, so that a proof that will fail fails early.
        best, runner_up = views[owners].topk(2).values.unbind(2)
        first, second = torch.triu_indices(len(self.masks), len(self.masks), 1, device=images.device)
        order = ((best - runner_up)[:, first] + (best - runner_up)[:, second]).argsort(1)
        holds[owners] = self._all_agree(images, owners, answers[owners, 0], first[order], second[order])
        return holds
