"""Decide by the votes of small parts of an image, and certify the decision."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stickerproof.compute import chunk_size, gradient_for, in_chunks, straight_through
from stickerproof.data.images import Size
from stickerproof.defenses.certificates import spans, with_answer_on_top
from stickerproof.defenses.rules import find_rule
from stickerproof.errors import UsageError
from stickerproof.models.classifier import Classifier, Defended
from stickerproof.models.decision import Decision
from stickerproof.models.guarantee import Guarantee

MAP_COPIES = 16  # a map of beliefs takes about this many times an image's memory


class Voting(Classifier):
    """`voters` maps images to log-probabilities (batch, classes, rows, columns), each from one `window` of pixels."""

    guarantee: Guarantee

    def __init__(
        self, voters: nn.Module, window: Size, classes: Sequence[str], size: Size, guarantee: Guarantee
    ) -> None:
        super().__init__(classes, size)
        if min(*guarantee.box, guarantee.boxes) < 1:
            raise UsageError("a guarantee needs at least one box of at least one pixel")
        self.voters, self.guarantee = voters, guarantee
        reach = guarantee.box[0] + window[0] - 1, guarantee.box[1] + window[1] - 1
        self.rule = find_rule(guarantee.rule)(reach, guarantee.boxes)
        self.eval()

    def weak_spot(self, images: Tensor) -> Tensor:
        """Log shares of the voters' beliefs: soft, and much cheaper for an attack to follow than the rule."""
        return _soft_shares(self.voters(images).exp()).log_softmax(1)

    def scores(self, images: Tensor) -> Tensor:
        return in_chunks(lambda chunk: self._count(chunk).scores, images, copies=MAP_COPIES)

    def judge(self, images: Tensor) -> Decision:
        if torch.compiler.is_exporting():
            return self._count(images)
        return Decision.join(
            [self._count(chunk) for chunk in images.split(chunk_size(self.size, self.device, MAP_COPIES))]
        )

    def _count(self, images: Tensor) -> Decision:
        beliefs = self.voters(images).exp()
        votes = self.rule.vote(beliefs.detach())
        answers = self.rule.decide_in_graph(votes) if torch.compiler.is_exporting() else self.rule.decide(votes)
        shares = straight_through((votes.sum((2, 3)) + 0.5).log(), _soft_shares(beliefs))
        kept = votes.to(torch.uint8)  # the very votes that answered
        return Decision(
            with_answer_on_top(shares.log_softmax(1), answers), prove=lambda: self.rule.certify(kept.float())
        )


def _soft_shares(beliefs: Tensor) -> Tensor:
    return (beliefs.sum((2, 3)) + 0.01).log()


class Ablations(nn.Module):
    """Shows any classifier one `window` at a time, the rest grey, and gives a map of scores."""

    def __init__(self, model: Classifier, window: Size) -> None:
        super().__init__()
        self.model, self.window = model, window

    def forward(self, images: Tensor) -> Tensor:
        rows, columns = (
            spans(side, length, 1, images.device) for side, length in zip(self.model.size, self.window, strict=True)
        )

        def score(owner: Tensor, row: Tensor, column: Tensor) -> Tensor:
            kept = rows[row, None, :, None] & columns[column, None, None]
            return self.model.scores(images.index_select(0, owner).where(kept, 0.5))

        places = images.new_ones(len(images), len(rows), len(columns))
        with gradient_for(images):
            scores = in_chunks(score, *places.nonzero().T, size=self.model.size)
        return scores.unflatten(0, places.shape).movedim(3, 1)


class Derandomized(Defended):
    """Derandomized smoothing (Levine and Feizi 2020): a majority of the model's answers for each `window` alone."""

    def __init__(self, model: Classifier, window: Size, box: Size) -> None:
        super().__init__(model)
        self.guarantee = Guarantee("majority", box)
        self.voting = Voting(Ablations(model, window), window, model.classes, model.size, self.guarantee)
        self.passes *= (model.size[0] - window[0] + 1) * (model.size[1] - window[1] + 1)
        self.to(model.device)

    def weak_spot(self, images: Tensor) -> Tensor:
        return self.voting.weak_spot(images)

    def scores(self, images: Tensor) -> Tensor:
        return self.voting.scores(images)

    def judge(self, images: Tensor) -> Decision:
        return self.with_warnings(self.voting.judge(images), images)
