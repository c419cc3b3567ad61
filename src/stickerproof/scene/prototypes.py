"""Artwork learned from photos: each class's clearest signs, laid over each other (congealing, Learned-Miller 2006)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.data.faces import GRID, SHAPES, face_mask
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import luminance, resize
from stickerproof.scene.artwork import Signs
from stickerproof.scene.optics import blur, measure_blur, sample, transformed_grid
from stickerproof.scene.stickers import in_colour

SIGNS_A_CLASS = 9
MOST_CANDIDATES, MOST_PHOTOS = 2000, 200  # of a class: for its clearest photos, and for its outline
OUTLINES = [shape for shape in SHAPES if shape not in ("full", "rectangle")]
SHAPELY = 0.75  # the least correlation between an outline and where the photos agree
ALIKE = 0.75  # the correlation of two aligned photos of one design
BLURS = (2.0, 1.0, 0.0)  # in pixels: coarse shapes are matched first, so that fine ones are not matched wrongly
ROUNDS = 25  # at each blur


def prototypes(photos: Photos, faces: Tensor) -> tuple[Signs, Tensor]:
    """The signs of the classes that have photos, and the share of each one's photos that look like it."""
    labels, found = photos.labels.unique().tolist(), []
    for label in labels:
        own = photos[photos.labels == label]
        many, some = (own[:: 1 + len(own) // most] for most in (MOST_CANDIDATES, MOST_PHOTOS))
        found.append(_prototype(_clearest(many), outline(some.images, faces[label])))
    rgba, agreement = (torch.stack(column) for column in zip(*found, strict=True))
    return Signs.outlined([photos.classes[label] for label in labels], rgba, torch.ones_like(agreement)), agreement


def outline(images: Tensor, face: Tensor) -> Tensor:
    """The face; but for one that is just a box, the shape within it outside which the images differ most."""
    height, width = (int(face.any(axis).sum()) for axis in (1, 0))
    if face.sum() < height * width or len(images) < 2:
        return face
    shapes = torch.stack([face_mask(shape, (height / GRID, width / GRID)) for shape in OUTLINES]).to(face.device)
    light = (resize(images, (GRID, GRID)) + 0.03).log()
    middle = light[..., 3 * GRID // 8 : 5 * GRID // 8, GRID // 4 : 3 * GRID // 4].mean((2, 3), keepdim=True)
    steadiness = -blur(light - middle, light.new_full((len(light),), 1.5)).std(0).mean(0)
    fits = torch.cat([steadiness[face][None], shapes[:, face]]).corrcoef()[0, 1:]
    best = (fits + 0.2 * shapes[:, face].float().mean(1)).argmax()  # a shape that is too small would cut the sign
    return shapes[best] if fits[best] > SHAPELY else face


def _clearest(photos: Photos) -> Tensor:
    """The best frame of each of the best tracks: sharp, well lit, and in colour."""
    images = photos.images
    contrast = luminance(images).std((1, 2, 3)).clamp(0.01, 0.1)
    clarity = 0.3 * (contrast.log() + in_colour(images)) - measure_blur(images).log()
    order = clarity.argsort(descending=True).tolist()
    best = {track: row for row, track in zip(order[::-1], photos.tracks[order[::-1]].tolist(), strict=True)}
    return photos[torch.tensor(sorted(best.values(), key=order.index)[:SIGNS_A_CLASS])].at((GRID, GRID)).images


def _prototype(images: Tensor, face: Tensor) -> tuple[Tensor, Tensor]:
    """A median, so that one sign's sticker or shadow is left out."""
    aligned = _congealed(images, face)
    seen = F.normalize(_standardized(aligned, face))
    likeness = (seen @ seen.T).fill_diagonal_(1)  # even for a blank photo
    # One that could not be aligned, or is another form of the sign, would leave a ghost.
    is_alike = likeness[likeness.median(1).values.argmax()] > ALIKE
    colours = _levelled(_congealed(aligned[is_alike], face), face).quantile(0.5, dim=0, keepdim=True)
    sharpened = colours.lerp(blur(colours, colours.new_ones(1)), -0.8)  # the camera will blur it again
    return F.pad(_levelled(sharpened, face)[0], (0, 0, 0, 0, 0, 1), value=1) * face, is_alike.float().mean()


def _congealed(images: Tensor, face: Tensor) -> Tensor:
    """Move each image until its face matches the mean of them all."""
    moves = images.new_zeros(len(images), 2, 3, requires_grad=True)
    optimizer = torch.optim.Adam([moves], 0.006)

    def moved(layers: Tensor) -> Tensor:
        matrices = torch.eye(2, 3, device=moves.device) + moves - moves.mean(0)
        return sample(layers, transformed_grid(matrices, (GRID, GRID)).movedim(1, 3), outside="border")

    for sigma in BLURS:
        grey = blur(images.mean(1, keepdim=True), images.new_full((len(images),), sigma))
        for _ in range(ROUNDS):
            with torch.enable_grad():
                seen = _standardized(moved(grey), face)
                (seen - seen.mean(0).detach()).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
    return moved(images).detach()


def _standardized(images: Tensor, face: Tensor) -> Tensor:
    """The face's grey levels, (batch, pixels), with zero mean and unit spread."""
    grey = images.mean(1)[:, face]
    return F.layer_norm(grey, grey.shape[1:])


def _levelled(images: Tensor, face: Tensor) -> Tensor:
    """Stretch each face from black paint to white."""
    ends = images[:, :, face].flatten(1).quantile(images.new_tensor([0.02, 0.95]), dim=1)
    low, high = ends[..., None, None, None]
    return (0.1 + 0.8 * (images - low) / (high - low).clamp(min=0.02)).clamp(0, 1)
