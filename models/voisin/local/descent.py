"""Gradient descent on a few arrays, stopped early on rows that it does not learn from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from voisin.compiled.learning import AVERAGE, adam_step
from voisin.support.arrays import Array

_GATE_DECAY = 0.1
Arrays = Sequence[Array]


class Schedule(NamedTuple):
    rate: float
    gate_rate: float
    """That of a factor for each row of the first array, by which an input can fade or grow."""
    decay: float
    most_steps: int
    check_every: int
    patience: int
    """Checks without a gain."""
    memory: float
    """The running average is over about this share of the steps so far."""


def descend(
    start: Arrays,
    fill_gradients: Callable[[Arrays, Arrays], None],
    watched_loss: Callable[[Arrays], float] | None,
    schedule: Schedule,
) -> tuple[list[Array], int]:
    """AdamW. Returns the running average of the arrays at its best, and the steps that it took."""
    values = np.concatenate([array.ravel() for array in start]).astype(np.float32)
    gradient, state = np.zeros_like(values), np.zeros((3, len(values)), np.float32)

    def shaped(flat: Array) -> list[Array]:
        parts = np.split(flat, np.cumsum([array.size for array in start[:-1]]))
        return [part.reshape(array.shape) for part, array in zip(parts, start, strict=True)]

    arrays, gradients = shaped(values), shaped(gradient)
    gates, gate_state = np.ones(len(start[0]), np.float32), np.zeros((3, len(start[0])), np.float32)
    gated = [np.empty_like(arrays[0]), *arrays[1:]]

    def averages() -> list[Array]:
        first, *others = shaped(state[AVERAGE].copy())
        return [first * gate_state[AVERAGE][:, None], *others]

    best, best_step, least, gained_at = None, schedule.most_steps, np.inf, 0
    for step in range(1, schedule.most_steps + 1):
        np.multiply(arrays[0], gates[:, None], out=gated[0])
        fill_gradients(gated, gradients)
        pulls = np.einsum("ij,ij->i", gradients[0], arrays[0])
        gradients[0] *= gates[:, None]
        news = 1 / (1 + schedule.memory * (step - 1))
        adam_step(values, gradient, state, step, schedule.rate, schedule.decay, news)
        adam_step(gates, pulls, gate_state, step, schedule.gate_rate, _GATE_DECAY, news)
        if watched_loss and step % schedule.check_every == 0:
            loss = watched_loss(found := averages())
            gained_at = step if loss < least * (1 - 1e-3) else gained_at
            if loss < least:
                best, best_step, least = found, step, loss
            if step - gained_at >= max(schedule.patience * schedule.check_every, step / 5):
                break
    return best or averages(), best_step
