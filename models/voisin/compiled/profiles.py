"""The kernels K(t) of Nadaraya-Watson, on a block of squared distances."""

import math
from typing import NamedTuple

from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from voisin.compiled.jit import inlined
from voisin.compiled.lanes import POWER_STEPS, Lanes, root, splat, times_power, where
from voisin.support.arrays import Floats

GAUSSIAN, EPANECHNIKOV, TRICUBE, LAPLACE = range(4)
PROFILES = {
    "gaussian": GAUSSIAN,
    "epanechnikov": EPANECHNIKOV,
    "tricube": TRICUBE,
    "laplace": LAPLACE,
}

_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52 / POWER_STEPS  # adding it leaves the nearest step in a float's low bits
# Chebyshev's fit of (2**x − 1) / x within half a step of 0, highest power first. It gives 2**x to
# within 2e-15.
_FIT = Chebyshev.interpolate(
    lambda x: exprel(x / _LOG2_E) / _LOG2_E,
    5 if POWER_STEPS > 1 else 9,
    [-0.5 / POWER_STEPS, 0.5 / POWER_STEPS],
)
_HIGHEST, *_LOWER = _FIT.convert(kind=Polynomial).coef[::-1].tolist()
_SERIES = (*_LOWER, 1.0)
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
    series = splat(_HIGHEST)
    for coefficient in _SERIES:
        series = series * fraction + coefficient
    return times_power(series, whole)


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
    elif profile == LAPLACE:
        excess = where(tied < squares, root(squares) - math.sqrt(nearest), 0.0)
        weights = decay(excess, math.sqrt(rate))
    elif profile == EPANECHNIKOV:
        weights = 1.0 - squares * rate
    else:
        scaled = squares * rate
        weights = 1.0 - scaled * root(scaled)
        weights = weights * weights * weights
    return where(squares <= limit, weights, 0.0)
