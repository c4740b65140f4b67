"""Every kind of member that a dictionary can name."""

from typing import Annotated

from pydantic import Field

from voisin.aggregation.members.ensembles import ExtraTrees, GradientBoosting, RandomForest
from voisin.aggregation.members.families import Basis, Halfspaces
from voisin.aggregation.members.given import ColumnMember, Columns, Constant, Halfspace
from voisin.aggregation.members.linear import Additive, Linear
from voisin.aggregation.members.member import Member
from voisin.aggregation.members.stored import StoredModel
from voisin.local.kernel import Kernel
from voisin.local.knn import KNN
from voisin.local.partition import Partition
from voisin.support.tags import stored


@stored("member.partition")
class PartitionMember(Partition, Member):
    """The mean of the training rows in the same cell."""


@stored("member.knn")
class KNNMember(KNN, Member):
    """The mean of the k nearest rows."""


@stored("member.kernel")
class KernelMember(Kernel, Member):
    """A mean weighted by `K(distance / bandwidth)`."""


AnyMember = Annotated[
    PartitionMember
    | KNNMember
    | KernelMember
    | ColumnMember
    | Columns
    | StoredModel
    | Constant
    | Halfspace
    | Halfspaces
    | Basis
    | Linear
    | Additive
    | RandomForest
    | ExtraTrees
    | GradientBoosting,
    Field(discriminator="kind"),
]
