"""A predictor together with what it was fitted on, so that it can be fitted again."""

from dataclasses import dataclass

from voisin.aggregation.overlap import Overlap
from voisin.data.predictor import Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.support.lazy import lazy
from voisin.support.tags import stored


class HoldsFits:
    """A learner that has stored models in it."""

    def held_fits(self) -> list["Fit"]:
        raise NotImplementedError


@stored("fit")
@dataclass(frozen=True, eq=False)
class Fit:
    learner: Learner
    sample: Sample
    features: Features
    predictor: Predictor

    @lazy
    def overlap(self) -> Overlap:
        return Overlap(self.sample, self.predictor.inputs())

    def lineage(self) -> list["Fit"]:
        """This fit and the stored models within it, at any depth."""
        held = self.learner.held_fits() if isinstance(self.learner, HoldsFits) else []
        return [self, *(fit for member in held for fit in member.lineage())]
