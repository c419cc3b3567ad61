"""A camera that shares no code with the one that designs are trained on, and has other faults.

It is a pinhole with a distorting lens, a disc of defocus, a Bayer sensor with shot noise, and a processor that
sharpens and writes JPEG. Nothing is ever trained or calibrated on it.
"""

import cv2
import numpy as np

OVERSAMPLING = 3


def photograph(sign, width, monochrome, random):
    """An RGB crop, as bytes, of an RGBA `sign` (bytes, cut to its face) that is about `width` pixels wide."""
    side = OVERSAMPLING * 2 * round(0.8 * width * max(1, sign.shape[0] / sign.shape[1]))
    seen = _through_lens(_projected(sign, OVERSAMPLING * width, side, random), random)
    light = _lit(seen, random) + (1 - seen[..., 3:]) * _background(side, random)
    light = cv2.resize(_blurred(light, random), None, None, 1 / OVERSAMPLING, 1 / OVERSAMPLING, cv2.INTER_AREA)
    image = _processed(_sensed(light, monochrome, random), random)
    left, top, across, down = np.array(cv2.boundingRect(np.uint8(seen[..., 3] > 0.5))) / OVERSAMPLING
    spare = random.uniform(-0.02, 0.08, 4) * (-across, -down, across, down)
    left, top, right, bottom = (spare + np.array([left, top, left + across, top + down])).round().clip(0).astype(int)
    return image[top:bottom, left:right]


def _projected(sign, width, side, random):
    """Premultiplied, in linear light."""
    height = round(width * sign.shape[0] / sign.shape[1])
    alpha = np.float32(sign[..., 3:] / 255)
    flat = cv2.resize(
        np.dstack([np.float32(sign[..., :3] / 255) ** 2.2 * alpha, alpha]), (width, height), None, 0, 0, 3
    )
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    turn = np.radians(random.uniform(-1, 1, 3) * (12, 45, 7))
    distance = random.uniform(6, 25) * width
    lens = np.array([[distance, 0, side / 2], [0, distance, side / 2], [0, 0, 1]])
    points = np.pad(corners - (width / 2, height / 2), ((0, 0), (0, 1)))
    moved = cv2.projectPoints(points, turn, np.array([0, 0, distance]), lens, None)[0]
    return cv2.warpPerspective(flat, cv2.getPerspectiveTransform(corners, np.float32(moved)), (side, side))


def _through_lens(seen, random):
    side = len(seen)
    lens = np.array([[side, 0, side / 2], [0, side, side / 2], [0, 0, 1]])
    return cv2.undistort(seen, lens, np.array([random.uniform(-0.1, 0.1), 0, 0, 0]))


def _lit(seen, random):
    """Light that falls off across the sign, and at times the straight shadow of a pole."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, len(seen), dtype=np.float32)] * 2)
    angle = random.uniform(0, np.pi)
    in_shadow = np.abs(x * np.cos(angle) + y * np.sin(angle) - random.uniform(-0.5, 0.5)) < random.uniform(0.1, 0.4)
    shade = cv2.GaussianBlur(np.float32(in_shadow), (0, 0), len(seen) / 40) * random.uniform(0, 0.5)
    light = np.exp(random.normal(0, 0.2) * x + random.normal(0, 0.2) * y) * (1 - shade * (random.random() < 0.3))
    return seen[..., :3] * light[..., None]


def _background(side, random):
    """Blocks and branches."""
    canvas = np.full((side, side, 3), random.uniform(0.05, 1) * random.uniform(0.7, 1, 3), np.float32)
    for _ in range(12):
        colour = random.uniform(0.02, 0.8) * random.uniform(0.5, 1, 3)
        ends = random.integers(0, side, (2, 2)).tolist()
        cv2.line(canvas, *ends, colour.tolist(), int(random.integers(1, side // 4)))
    return canvas


def _blurred(light, random):
    disc, streak = np.zeros((2, 15, 15), np.float32)
    cv2.circle(disc, (7, 7), int(random.integers(1, 5)), 1, -1)
    shift = random.integers(-2, 3, 2)
    cv2.line(streak, (7 - shift).tolist(), (7 + shift).tolist(), 1)
    return cv2.filter2D(cv2.filter2D(light, -1, disc / disc.sum()), -1, streak / streak.sum())


def _sensed(light, monochrome, random):
    """Linear values from 0 to 1."""
    light = (light + random.uniform(0, 0.08)) * np.exp(random.uniform(np.log(0.15), np.log(1.3)))
    light = light * random.uniform((0.8, 0.95, 0.75), (1.25, 1.05, 1.25))
    if monochrome:
        raw = light @ (0.4, 0.45, 0.15)
    else:
        raw = light[..., 1].copy()
        raw[::2, ::2], raw[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    electrons = np.exp(random.uniform(np.log(500), np.log(8000)))
    raw = np.uint16(65535 * (random.poisson(raw.clip(0) * electrons) / electrons).clip(0, 1))
    return cv2.cvtColor(raw, cv2.COLOR_GRAY2RGB if monochrome else cv2.COLOR_BayerRGGB2RGB) / 65535


def _processed(linear, random):
    image = linear ** (1 / random.uniform(1.8, 2.4))
    image += random.uniform(0, 0.7) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    bgr = np.uint8((255 * image[..., ::-1]).round().clip(0, 255))
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 96))])[1]
    return cv2.cvtColor(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
