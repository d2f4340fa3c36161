"""Static int8 for linear maps, made so that no CPU can saturate on it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelserver.bundle import Floats

Tensors = dict[str, NDArray[Any]]

_SMOOTHING = (0.0, 0.25, 0.5, 0.75)
_USUAL = 0.9  # The share of channels that are given the same range.
_TINY = 1e-8


class Inputs(NamedTuple):
    """What each input channel of a linear map was seen to hold."""

    low: Floats
    high: Floats
    mean: Floats
    variance: Floats


def table(rows: Floats) -> Tensors:
    """An embedding table, with a scale for each row."""
    scale = np.maximum(np.abs(rows).max(axis=1), _TINY) / 127
    return {"weight": np.rint(rows / scale[:, None]).astype(np.int8), "scale": scale}


def linear(matrix: Floats, bias: Floats, inputs: Inputs) -> Tensors:
    """A linear map, served as `scale * (weight @ (uint8(x * gain + zero) - zero)) + bias`.

    A few channels of a transformer are far larger than the rest and would use up the 256 levels. So each
    has a gain, which moves part of its size into the weights (as in SmoothQuant). The part that is moved
    is the one with the least expected rounding error.
    """
    size = np.maximum(-inputs.low, inputs.high)
    # Most feed-forward units fire on few words. One that was quiet in the sample needs room all the same.
    size = np.maximum(size, np.quantile(size, _USUAL) + _TINY)
    gain, zero = min(
        (_levels(inputs, size**-power) for power in _SMOOTHING),
        key=lambda levels: _rounding_error(matrix, inputs, levels[0]),
    )
    scale = _row_scales(matrix / gain)
    weight = np.rint(matrix / gain / scale[:, None]).astype(np.int8)
    lost = matrix - weight * scale[:, None] * gain
    return {"weight": weight, "scale": scale, "gain": gain, "zero": zero, "bias": bias + lost @ inputs.mean}


def _levels(inputs: Inputs, relative_gain: Floats) -> tuple[Floats, NDArray[np.uint8]]:
    """The gains and the zero point that spread the inputs over 0 to 255."""
    low = min(float((inputs.low * relative_gain).min()), 0)
    high = max(float((inputs.high * relative_gain).max()), _TINY)
    step = (high - low) / 255
    return (relative_gain / step).astype(np.float32), np.array(round(-low / step), np.uint8)


def _rounding_error(matrix: Floats, inputs: Inputs, gain: Floats) -> float:
    per_level = matrix / gain
    from_weights = np.square(_row_scales(per_level)).sum() * (inputs.variance * gain**2).sum()
    return float(np.square(per_level).sum() + from_weights)


def _row_scales(matrix: Floats) -> Floats:
    """The finest scales at which no weight, and no pair of neighbours, rounds to more than 128 in all.

    Without VNNI, x86 adds the products of neighbouring inputs and weights in 16 bits, and silently clips
    the sum. 255 * 128 fits. Bounding the pairs costs about half the precision that 7-bit weights would.
    """
    pairs = matrix[:, 0:-1:2] + matrix[:, 1::2]
    largest = np.maximum(np.abs(matrix).max(axis=1), np.abs(pairs).max(axis=1))
    return np.maximum(largest, _TINY) / 127
