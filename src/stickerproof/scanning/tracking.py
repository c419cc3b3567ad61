"""Follow each sign from frame to frame, by where it should be and by how it looks."""

from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from stickerproof.scanning.detections import Detections, Floats, Pixels, cut_edges

PATIENCE = 1.5  # seconds for which a sign may be missed
MEMORY = 6  # sightings that a track's motion is fitted to
GATE = 4.0  # the most that a match may cost: about two of the errors that are expected
SHAKE = 0.012  # the error of place that is left by a shaking camera, as a share of the frame's longer side
LOOK_SIDE = 12
GLIMPSE = (192, 128)  # the size at which the camera's turn is measured


@dataclass(eq=False)
class Track:
    """A sign's latest sightings, as rows of time, centre x, centre y and size; and its shape and look."""

    sightings: deque[Floats] = field(default_factory=lambda: deque(maxlen=MEMORY))
    last_seen: float = 0.0
    aspect: float = 0.0
    look: Floats = field(default_factory=lambda: np.zeros(3 * LOOK_SIDE**2))

    def expected(self, time: float) -> Floats:
        """Centre x, centre y and size at `time`.

        At a steady speed x / size, y / size and 1 / size all change steadily, however fast the sign grows in the frame.
        """
        rows = np.array(self.sightings)
        ages, last = rows[:, 0] - time, rows[-1, 1:]
        places = np.column_stack([rows[:, 1:3] - last[:2], np.ones(len(rows))]) / rows[:, 3:]
        weights = 0.6 ** np.arange(len(rows))[::-1]
        mean_age, mean = np.average(ages, weights=weights), np.average(places, 0, weights)
        spread = weights * (ages - mean_age)
        # A speed measured over a moment is mostly noise, so it counts for less the further ahead it must reach.
        speed = spread @ (places - mean) / (spread @ (ages - mean_age) + 0.005 * ages[-1] ** 2 + 1e-9)
        x, y, nearness = mean - speed * mean_age
        size = 1 / max(nearness, 0.25 / last[2])
        return np.array([last[0] + x * size, last[1] + y * size, size])


class Tracker:
    """Give it the detections of each frame in turn."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._glimpse: Floats | None = None

    def update(self, found: Detections, pixels: Pixels, time: float) -> tuple[list[Track], list[Track]]:
        """Return the track of each detection, and the tracks that have ended."""
        cut, sides = cut_edges(found.boxes, pixels), found.boxes[:, 2:] - found.boxes[:, :2]
        # A sign that the frame's edge cuts is taken to be square, and to look like any other.
        boxes = found.boxes + cut * np.tile(sides.max(1, keepdims=True) - sides, 2) * [-1, -1, 1, 1]
        sides = boxes[:, 2:] - boxes[:, :2]
        places = np.column_stack([boxes[:, :2] + sides / 2, np.sqrt(sides.prod(1))])
        aspects = np.log(sides[:, 0] / sides[:, 1])
        looks = np.array([_look(pixels, box) for box in found.boxes]).reshape(len(found), 3 * LOOK_SIDE**2)
        looks[cut.any(1)] = 0
        # The measured turn can be that of a passing lorry, so it has to explain the boxes better than none does.
        turns = [self._turn(pixels, len(found)), np.zeros(2)]
        unlike = self._unlikeness(aspects, looks, time)
        steadied = places - np.pad(turns, [(0, 0), (0, 1)])[:, None]
        costs = self._misplacement(steadied, max(pixels.shape), time) + unlike
        (_, pairs), turn = min(zip(map(_match, costs), turns, strict=True), key=lambda choice: choice[0][0])
        for track in self.tracks:
            for sighting in track.sightings:
                sighting[1:3] += turn

        owners = [self.tracks[pairs[row]] if row in pairs else Track() for row in range(len(found))]
        for track, place, aspect, look in zip(owners, places, aspects, looks, strict=True):
            track.sightings.append(np.array([time, *place]))
            track.last_seen, track.aspect, track.look = time, aspect, _unit(track.look + look)
        for track in self.tracks:
            if track not in owners:
                _move_with_neighbour(track, owners)
        ended = [track for track in self.tracks if _is_over(track, pixels, time)]
        self.tracks = [track for track in dict.fromkeys(self.tracks + owners) if track not in ended]
        return owners, ended

    def _turn(self, pixels: Pixels, found: int) -> Floats:
        """How far the whole picture has moved since the last frame, in x and y."""
        before, self._glimpse = self._glimpse, _glimpse(pixels) if self.tracks or found else None
        if before is None or self._glimpse is None:
            return np.zeros(2)
        shift, response = cv2.phaseCorrelate(before, self._glimpse)
        return np.array(shift) * pixels.shape[1::-1] / GLIMPSE if response > 0.1 else np.zeros(2)

    def _misplacement(self, places: Floats, frame_side: int, time: float) -> Floats:
        """The squared errors of place and size, (..., detections, tracks), in units of those that are expected."""
        costs = np.zeros((*places.shape[:-1], len(self.tracks)))
        for column, track in enumerate(self.tracks):
            expected, last, gap = track.expected(time), track.sightings[-1][1:], time - track.sightings[-1][0]
            # The sign is somewhere on the way from where it was to a little past where it should be.
            travel, growth = np.linalg.norm(expected[:2] - last[:2]), abs(np.log(expected[2] / last[2]))
            unknown = min(gap, 0.7) / len(track.sightings)  # a young track's speed is hardly known
            sizes = np.maximum(places[..., 2], last[2])
            reach = SHAKE * frame_side + sizes * (0.25 + 0.5 * gap + 5 * unknown) + 0.5 * travel
            off_place = np.linalg.norm(places[..., :2] - expected[:2], axis=-1) / reach
            nearing = (0.1 + unknown) * (places[..., 2] > last[2])  # signs grow more often than they shrink
            off_size = np.log(places[..., 2] / expected[2]) / (0.21 + 0.2 * gap + 0.5 * growth + nearing)
            costs[..., column] = off_place**2 + off_size**2 + 0.5 * min(gap, PATIENCE) + 0.3 / len(track.sightings)
        return costs

    def _unlikeness(self, aspects: Floats, looks: Floats, time: float) -> Floats:
        """The longer a sign was missed, the more it must look as it did. Just after a sighting, its place is enough."""
        costs = np.zeros((len(looks), len(self.tracks)))
        for column, track in enumerate(self.tracks):
            strictness = 4 + 8 * min(time - track.last_seen, 1)
            costs[:, column] = strictness * (0.95 - looks @ track.look).clip(0, 0.7) * (looks.any(1) & track.look.any())
            costs[:, column] += (aspects - track.aspect) ** 2
        return costs


def _match(costs: Floats) -> tuple[float, dict[int, int]]:
    """The cheapest pairing of rows with columns, and its cost. Leaving a pair apart costs `GATE`."""
    if not costs.size:
        return 0, {}
    from scipy.optimize import linear_sum_assignment  # slow to import, and stills never need it

    rows, columns = linear_sum_assignment(np.minimum(costs, GATE))
    pairs = {int(row): int(column) for row, column in zip(rows, columns, strict=True) if costs[row, column] < GATE}
    return sum(costs[pair] - GATE for pair in pairs.items()), pairs


def _move_with_neighbour(missed: Track, seen: list[Track]) -> None:
    """Signs on one pole move as one, so a hidden sign goes where the other went, and is not mistaken for it."""
    time, *place, size = missed.sightings[-1]
    for other in seen:
        if len(other.sightings) > 1 and other.sightings[-2][0] == time:
            before, now = other.sightings[-2], other.sightings[-1]
            offset, growth = place - before[1:3], now[3] / before[3]
            if abs(offset[0]) < 0.5 * size and abs(offset[1]) < 2.5 * size and 0.6 < before[3] / size < 1.6:
                missed.sightings.append(np.array([now[0], *(now[1:3] + growth * offset), growth * size]))
                return


def _is_over(track: Track, pixels: Pixels, time: float) -> bool:
    """Whether a sign has been missed for too long, or for a moment and should by now have left the frame."""
    gap = time - track.last_seen
    if gap <= PATIENCE / 5:
        return False
    x, y, size = track.expected(time)
    has_left = not (-size < x < pixels.shape[1] + size and -size < y < pixels.shape[0] + size)
    return gap > PATIENCE or (has_left and len(track.sightings) == MEMORY)


def _look(pixels: Pixels, box: Floats) -> Floats:
    """A blurred thumbnail, scaled so that the product of two is their correlation."""
    left, top, right, bottom = box.round().astype(int)
    small = cv2.resize(pixels[top:bottom, left:right], (LOOK_SIDE, LOOK_SIDE), interpolation=cv2.INTER_AREA)
    look = np.asarray(cv2.GaussianBlur(small.astype(np.float64), (3, 3), 0), np.float64).ravel()
    return _unit(look - look.mean())


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) + 1e-6)


def _glimpse(pixels: Pixels) -> Floats:
    double = cv2.cvtColor(cv2.resize(pixels, (2 * GLIMPSE[0], 2 * GLIMPSE[1])), cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(double, GLIMPSE, interpolation=cv2.INTER_AREA).astype(np.float64)
    return (grey - grey.mean()) * np.outer(np.hanning(GLIMPSE[1]), np.hanning(GLIMPSE[0]))
