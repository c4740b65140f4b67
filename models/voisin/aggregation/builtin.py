"""The dictionary that an aggregate gets when it is given none."""

from voisin.aggregation.ensembles import ExtraTrees, GradientBoosting
from voisin.aggregation.kinds import KernelMember, KNNMember
from voisin.aggregation.linear import Additive, Linear
from voisin.aggregation.member import Member


def builtin_dictionary(n_rows: int, n_features: int, n_targets: int) -> list[Member]:
    return [
        Linear(),
        Additive(),
        GradientBoosting(max_iter=30),
        ExtraTrees(n_estimators=30),
        KernelMember(),
        KNNMember(),
    ]
