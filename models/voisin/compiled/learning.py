"""The two loops of gradient descent that are not matrix products."""

import math

import numpy as np

from voisin.compiled.jit import kernel
from voisin.support.arrays import Array, Floats, Ints

MOMENTUM, ENERGY, AVERAGE = range(3)


@kernel
def fill_waves(matrix: Floats, columns: Ints, starts: Ints, knots: Floats, out: Array) -> None:
    """Write `cos(kπu) / k^0.7` for k from 1, where u is a number's rank between 0 and 1.

    `starts` has two rows: where each column's knots begin, and where its waves go in `out`.
    A knot is a value and its rank.
    """
    heights = np.arange(1, 65) ** -0.7
    for c in range(len(columns)):
        own = knots[starts[0, c] : starts[0, c + 1]]
        values, ranks = own[:, 0].copy(), own[:, 1].copy()
        for i in range(len(matrix)):
            value = min(max(matrix[i, columns[c]], values[0]), values[-1])
            at = min(np.searchsorted(values, value, side="right"), len(values) - 1)
            share = (value - values[at - 1]) / (values[at] - values[at - 1])
            first = math.cos(math.pi * (ranks[at - 1] + share * (ranks[at] - ranks[at - 1])))
            before, wave = 1.0, first
            for k in range(min(starts[1, c + 1] - starts[1, c], len(heights))):
                out[i, starts[1, c] + k] = wave * heights[k]
                before, wave = wave, 2 * first * wave - before


@kernel
def adam_step(
    values: Array, gradient: Array, state: Array, step: int, rate: float, decay: float, news: float
) -> None:
    """One step of AdamW in float32. The running average of the values takes `news` of them."""
    size, kept = np.float32(rate / (1 - 0.9**step)), np.float32(1 - rate * decay)
    unbiased, fresh = np.float32(1 / (1 - 0.99**step)), np.float32(news)
    momentum, energy, average = state[MOMENTUM], state[ENERGY], state[AVERAGE]
    tiny = np.float32(1e-16)  # keeps an idle value's state from the slow subnormal floats
    for i in range(len(values)):
        slope = gradient[i] + tiny
        momentum[i] += np.float32(0.1) * (slope - momentum[i])
        energy[i] += np.float32(0.01) * (slope * slope - energy[i])
        move = momentum[i] / (np.sqrt(energy[i] * unbiased) + np.float32(1e-8))
        values[i] = kept * values[i] - size * move
        average[i] += fresh * (values[i] - average[i])
