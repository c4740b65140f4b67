"""Lawson and Hanson's active-set method on a Gram matrix: min ½ uᵀGu − cᵀu over u ≥ 0."""

import numpy as np

from voisin.compiled.jit import inlined, kernel, summing
from voisin.support.arrays import Floats, Ints

# A column in the span of the active ones gets this pivot. Its step is then so long that another
# column leaves, which is the exchange that was wanted.
_LEAST_PIVOT = 1e-15


@summing
def _dot(a: Floats, i: int, b: Floats, n: int) -> float:
    total = 0.0
    for j in range(n):
        total += a[i, j] * b[j]
    return total


@inlined
def _forward(factor: Floats, size: int, x: Floats) -> None:
    for i in range(size):
        x[i] = (x[i] - _dot(factor, i, x, i)) / factor[i, i]


@inlined
def _backward(factor: Floats, size: int, x: Floats) -> None:
    for i in range(size - 1, -1, -1):
        x[i] = value = x[i] / factor[i, i]
        for j in range(i):
            x[j] -= factor[i, j] * value


@inlined
def _append(gram: Floats, factor: Floats, active: Ints, size: int, new: int, work: Floats) -> None:
    """Give the Cholesky factor a row for one more column."""
    for i in range(size):
        work[i] = gram[new, active[i]]
    _forward(factor, size, work)
    for i in range(size):
        factor[size, i] = work[i]
    factor[size, size] = np.sqrt(max(gram[new, new] - _dot(factor, size, work, size), _LEAST_PIVOT))
    active[size] = new


@inlined
def _remove(factor: Floats, active: Ints, size: int, gone: int, rotations: Floats) -> None:
    """Drop a row of the factor, and rotate the rows below it back into a triangle."""
    for i in range(gone, size - 1):
        active[i] = active[i + 1]
        for j in range(gone):
            factor[i, j] = factor[i + 1, j]
        carried = factor[i + 1, gone]
        for j in range(gone, i):
            cosine, sine, value = rotations[j, 0], rotations[j, 1], factor[i + 1, j + 1]
            factor[i, j], carried = cosine * carried + sine * value, cosine * value - sine * carried
        length = np.hypot(carried, factor[i + 1, i + 1])
        rotations[i, 0], rotations[i, 1] = carried / length, factor[i + 1, i + 1] / length
        factor[i, i] = length


@inlined
def _descent(gram: Floats, c: Floats, u: Floats, active: Ints, size: int, out: Floats) -> float:
    """Write c − Gu, and return the sum of u."""
    total = 0.0
    for j in range(len(c)):
        out[j] = c[j]
    for i in range(size):
        row, value = active[i], u[active[i]]
        total += value
        for j in range(len(c)):
            out[j] -= gram[row, j] * value
    return total


@inlined
def tolerance(c: float, total: float) -> float:
    """A descent below this is rounding."""
    return 1e-13 * c + 4e-15 * total


@kernel
def nonnegative_minimum(gram: Floats, c: Floats, u: Floats) -> None:
    """Improve the feasible `u` in place. The diagonal of `gram` must be near 1."""
    n = len(c)
    factor, rotations = np.empty((n, n)), np.empty((n, 2))
    active, descent, step = np.empty(n, np.int64), np.empty(n), np.empty(n)
    useless = np.zeros(n, np.bool_)
    size = 0
    for j in range(n):
        if u[j] > 0:
            _append(gram, factor, active, size, j, step)
            size += 1
    polished = False
    for _ in range(50 * n + 50):
        total = _descent(gram, c, u, active, size, descent)
        new, steepest = -1, 0.0
        for j in range(n):
            if u[j] == 0 and not useless[j] and descent[j] > max(steepest, tolerance(c[j], total)):
                new, steepest = j, descent[j]
        if new >= 0:
            _append(gram, factor, active, size, new, step)
            size += 1
        elif polished:
            return
        polished = new < 0  # a last step on the same columns removes the rounding of the others
        size = _settle(factor, active, size, u, descent, step, rotations)
        if new >= 0 and u[new] == 0:
            useless[new] = True


@inlined
def _settle(
    factor: Floats, active: Ints, size: int, u: Floats, descent: Floats, step: Floats, work: Floats
) -> int:
    """Move to the minimum over the active columns, dropping those that reach 0 on the way."""
    while size:
        for i in range(size):
            step[i] = descent[active[i]]
        _forward(factor, size, step)
        _backward(factor, size, step)
        length, blocking = 1.0, -1
        for i in range(size):
            if u[active[i]] + length * step[i] <= 0:
                length, blocking = u[active[i]] / max(-step[i], 1e-300), i
        for i in range(size):
            u[active[i]] = max(u[active[i]] + length * step[i], 1e-300)
            descent[active[i]] *= 1 - length
        if blocking < 0:
            break
        u[active[blocking]] = 0.0
        _remove(factor, active, size, blocking, work)
        size -= 1
    return size
