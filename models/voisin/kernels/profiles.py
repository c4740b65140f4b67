"""The kernels K(t) of Nadaraya-Watson, on a block of squared distances."""

import math
from typing import NamedTuple

from voisin.arrays import Floats
from voisin.kernels.jit import inlined
from voisin.kernels.lanes import Lanes, root, splat, times_power, where

GAUSSIAN, EPANECHNIKOV, TRICUBE = range(3)
PROFILES = {"gaussian": GAUSSIAN, "epanechnikov": EPANECHNIKOV, "tricube": TRICUBE}

_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
# Chebyshev's fit of 2**x on [−½, ½], highest power first; its error is below 1e-15.
_SERIES = (
    7.070977866508138e-09,
    1.0205905413765595e-07,
    1.3215451633221434e-06,
    1.5252672924850737e-05,
    0.00015403530424776529,
    0.0013333558200794592,
    0.009618129107618665,
    0.05550410866465167,
    0.24022650695910075,
    0.6931471805599462,
    1.0,
)
_EVEN, _ODD = _SERIES[2::2], _SERIES[3::2]
Place = tuple[float, float, float, float]


class Window(NamedTuple):
    """A kernel at several bandwidths, in rising order, placed on each query."""

    profile: int
    rates: Floats  # (bandwidths,): 1 / bandwidth²
    nearest: Floats  # (queries,): the least squared distance to a row
    tied: Floats  # (queries,): the largest that ties with it
    limits: Floats  # (queries, bandwidths): beyond this squared distance, a row weighs nothing


@inlined
def decay(lanes: Lanes, rate: float) -> Lanes:
    """exp(−rate × lanes), for exponents down to −700. The C library's exp is not vectorised."""
    power = lanes * (-rate * _LOG2_E)
    whole = power + _ROUNDER
    fraction = power - (whole - _ROUNDER)
    # Even and odd powers apart: two short chains of products overlap where one long one waits.
    square = fraction * fraction
    even, odd = splat(_SERIES[0]), splat(_SERIES[1])
    for coefficient in _EVEN:
        even = even * square + coefficient
    for coefficient in _ODD:
        odd = odd * square + coefficient
    return times_power(odd * fraction + even, whole)


@inlined
def placed(window: Window, q: int, b: int) -> Place:
    """What `weigh` needs of query q at bandwidth b, read once for a whole loop."""
    return window.rates[b], window.nearest[q], window.tied[q], window.limits[q, b]


@inlined
def weigh(profile: int, place: Place, squares: Lanes) -> Lanes:
    rate, nearest, tied, limit = place
    if profile == GAUSSIAN:
        # Shifting by the nearest row keeps one weight at 1, so far queries avoid 0/0.
        weights = decay(where(tied < squares, squares - nearest, 0.0), rate)
    elif profile == EPANECHNIKOV:
        weights = 1.0 - squares * rate
    else:
        scaled = squares * rate
        weights = 1.0 - scaled * root(scaled)
        weights = weights * weights * weights
    return where(squares <= limit, weights, 0.0)
