"""What a series has learned, with the names of its members."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from voisin.compiled.online import play
from voisin.compiled.online_blend import PRIORS
from voisin.compiled.online_exact import DISCOUNTS, N_LAGS
from voisin.compiled.online_state import N_TOTALS, Rule, State
from voisin.streams.rows import Rows

# For each array, its axes that run over the members.
_MEMBER_AXES = {
    "regrets": (0,),
    "variations": (0,),
    "gap_products": (1, 2),
    "gap_errors": (1,),
    "presence": (1,),
    "recent_gaps": (1,),
    "recent_gradients": (1,),
}


@dataclass(frozen=True)
class Learned:
    members: tuple[str, ...]
    state: State

    @classmethod
    def nothing(cls, members: tuple[str, ...], width: int, is_auto: bool) -> Self:
        n_members = len(members)
        n_memories, n_lags = (len(DISCOUNTS), N_LAGS) if is_auto else (0, 0)
        state = State(
            totals=np.zeros(N_TOTALS),
            regrets=np.zeros(n_members),
            variations=np.zeros(n_members),
            gap_products=np.zeros((n_memories, n_members, n_members)),
            gap_errors=np.zeros((n_memories, n_members)),
            presence=np.zeros((n_memories, n_members)),
            error_squares=np.zeros(n_memories),
            recent_gaps=np.zeros((n_lags, n_members, width)),
            recent_errors=np.zeros((n_lags, width)),
            recent_gradients=np.zeros((n_lags, n_members)),
            likeness=np.zeros(n_lags + 1),
            recent_losses=np.zeros(len(PRIORS)),
        )
        return cls(members, state)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.state)

    def copy(self) -> "Learned":
        return Learned(self.members, State(*(array.copy() for array in self.state)))

    def among(self, members: tuple[str, ...]) -> "Learned":
        """The same with more members, as if they had slept until now."""
        if members == self.members:
            return self
        places, arrays = list(map(members.index, self.members)), self.state._asdict()
        for name, axes in _MEMBER_AXES.items():
            shape = arrays[name].shape
            wide = np.zeros([len(members) if at in axes else n for at, n in enumerate(shape)])
            own = (places if at in axes else range(n) for at, n in enumerate(shape))
            wide[np.ix_(*own)], arrays[name] = arrays[name], wide
        return Learned(members, State(**arrays))

    def weights(self, rule: Rule) -> dict[str, float]:
        """Those of a row to come in which every member is awake."""
        width = self.state.recent_errors.shape[1]
        truths, forecasts = np.full((1, width), np.nan), np.zeros((1, len(self.members), width))
        row = Rows.unanswered(self.members, np.array([np.inf]), truths, forecasts, rule.is_auto)
        play(rule, self.state, row.steps, 0, 1, 0)
        return dict(zip(self.members, row.steps.weights[0].tolist(), strict=True))
