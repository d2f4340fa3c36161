"""The paper's 21 visual attributes."""

import numpy as np
from PIL import Image

from modelserver.bundle import Floats

_COLOURS = 5
NAMES = (
    *(f"colour_{n}_{part}" for n in range(1, _COLOURS + 1) for part in ("hue", "saturation", "brightness")),
    "saturation",
    "saturation_contrast",
    "brightness",
    "brightness_contrast",
    "cool",
    "dull",
)

_SIDE = 120  # Of the grid of pixels that stands for a larger image,
_THEME_SIDE = 30  # and of the one that the theme is found in.
_COOL_DEGREES = (30, 110)
_DULL_BELOW = 0.6


def attributes(image: Image.Image) -> Floats:
    """The values of NAMES for an RGB image, each from 0 to 1. docs/media.md defines them."""
    sample = _grid(image, _SIDE)
    hue, saturation, brightness = _hsv(sample).T
    degrees = 360 * hue
    return np.array(
        [
            *_theme(_grid(sample, _THEME_SIDE)).ravel(),
            saturation.mean(),
            saturation.std(),
            brightness.mean(),
            brightness.std(),
            ((degrees >= _COOL_DEGREES[0]) & (degrees <= _COOL_DEGREES[1])).mean(),
            ((saturation < _DULL_BELOW) & (brightness < _DULL_BELOW)).mean(),
        ],
        np.float32,
    )


def _grid(image: Image.Image, side: int) -> Image.Image:
    """Picks pixels, since averaging them would make colours that the image lacks and lower its contrast."""
    return image.resize((min(side, image.width), min(side, image.height)), Image.Resampling.NEAREST)


def _hsv(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("HSV")).reshape(-1, 3) / 255


def _theme(image: Image.Image) -> np.ndarray:
    """The dominant colours, the commonest first. Where there are fewer than five, they are repeated."""
    reduced = image.quantize(_COLOURS, Image.Quantize.MEDIANCUT).convert("RGB")
    colours = [colour for _, colour in sorted(reduced.getcolors() or (), reverse=True)]
    return _hsv(Image.fromarray(np.resize(np.array(colours, np.uint8), (1, _COLOURS, 3))))
