"""Dropping, after one fold, the built-in members that the others do as well without."""

import numpy as np

from voisin.aggregation.simplex import Residuals
from voisin.support.arrays import Floats

_WORTH = 0.0003  # the share of the risk that a member must remove
_FEWEST = 3  # since one fold's verdict is partly chance


def survivors(errors: Floats) -> list[int]:
    """`errors` has a row for each member. The one that is least missed goes, again and again."""

    def risk(members: list[int]) -> float:
        return Residuals(errors[members]).minimum().objective

    kept, alone = list(range(len(errors))), np.einsum("ij,ij->i", errors, errors)
    while len(kept) > _FEWEST:
        whole = risk(kept)
        losses = {m: max(risk([k for k in kept if k != m]) - whole * (1 + 1e-9), 0) for m in kept}
        least = min(kept, key=lambda m: (losses[m], -alone[m]))
        if losses[least] > _WORTH * whole:
            break
        kept.remove(least)
    return kept
