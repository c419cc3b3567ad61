"""Test photos with stickers on them. They are drawn when needed, so they suit any size and take little memory."""

from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from stickerproof.attacks.goals import UNTARGETED
from stickerproof.compute import chunk_size, in_chunks
from stickerproof.data.images import Size
from stickerproof.data.photos import Photos
from stickerproof.data.readers import read_crop
from stickerproof.data.tensors import from_pixels, quantize, resize
from stickerproof.evaluation.rates import equal_groups
from stickerproof.models.classifier import Classifier
from stickerproof.scene.stickers import Scene, as_pixels, observe

LARGEST_NATIVE = 256


@dataclass(frozen=True)
class Placed:
    """For each photo: a decal as bytes, the face that it is on, and the errors of the hand that put it there."""

    decals: Tensor
    faces: Tensor
    errors: Tensor

    def __getitem__(self, index: Tensor) -> Placed:
        return Placed(*(getattr(self, field.name)[index] for field in fields(self)))


@dataclass(frozen=True)
class Trials:
    """One attacked photo for each of `rows` of `photos`, and what the undefended model made of it.

    Without `placed` stickers, the photos are taken as they are. `digital` stickers skip the physics, and `native` ones
    go on at the photo's own resolution, before it is resized.
    """

    photos: Photos
    rows: Tensor
    targets: Tensor
    answers: Tensor
    placed: Placed | None = None
    digital: bool = False
    native: bool = False

    @staticmethod
    def of(photos: Photos, placed: Placed | None = None) -> Trials:
        """Each photo once, with no target and no answer yet."""
        unknown = torch.full_like(photos.labels, UNTARGETED)
        return Trials(photos, torch.arange(len(photos), device=unknown.device), unknown, unknown, placed)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor) -> Trials:
        placed = self.placed and self.placed[index]
        return replace(
            self, rows=self.rows[index], targets=self.targets[index], answers=self.answers[index], placed=placed
        )

    @property
    def sources(self) -> Tensor:
        return self.photos.labels[self.rows]

    @property
    def tracks(self) -> Tensor:
        return self.photos.tracks[self.rows]

    @property
    def fooled(self) -> Tensor:
        return self.answers != self.sources

    @property
    def originals(self) -> Tensor:
        return self.photos.pixels[self.rows] / 255

    @property
    def images(self) -> Tensor:
        if not self.placed:
            return self.originals
        if self.native:
            return torch.cat([one._at_own_resolution() for one in self.split(1)])
        return self._scene(self.originals).stick(self.placed.decals / 255)

    @property
    def masks(self) -> Tensor:
        """Where the stickers truly are; empty where that is not known."""
        originals = self.originals
        return self._scene(originals).covered(self.placed.decals / 255) if self.placed else originals[:, :1] < 0

    def by_pair(self) -> Tensor:
        return equal_groups(self.sources * 2**20 + self.targets)

    def split(self, count: int | None = None) -> list[Trials]:
        """In parts of `count`, or of as many as can be drawn at once."""
        numbers = torch.arange(len(self), device=self.rows.device)
        return [self[some] for some in numbers.split(count or chunk_size(self.photos.size, numbers.device))]

    def at(self, size: Size) -> Trials:
        """The same trials at another size, holding only the photos that they use."""
        used, rows = self.rows.unique(return_inverse=True)
        return replace(self, photos=self.photos[used].at(size), rows=rows)

    def answered_by(self, model: Classifier) -> Trials:
        numbers = torch.arange(len(self), device=self.rows.device)
        answers = in_chunks(lambda some: model.predict(self[some].images), numbers, size=self.photos.size)
        return replace(self, answers=answers)

    def _scene(self, images: Tensor) -> Scene:
        assert self.placed
        scene = observe(images, self.placed.faces, self.placed.errors)
        return as_pixels(scene) if self.digital else scene

    def _at_own_resolution(self) -> Tensor:
        assert self.placed
        image = self.originals
        if crop := self.photos.crops and self.photos.crops[int(self.rows)]:
            height, width = (min(max(side, 8), LARGEST_NATIVE) for side in read_crop(crop, (1, 1)).size)
            image = from_pixels(read_crop(crop, (height, width)).pixels[None]).to(image.device)
        return quantize(resize(self._scene(image).stick(self.placed.decals / 255), self.photos.size))
