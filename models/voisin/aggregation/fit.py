"""A predictor together with what it was fitted on, so that it can be fitted again."""

from dataclasses import dataclass

from voisin.aggregation.overlap import Overlap
from voisin.data.predictor import Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.support.errors import Refusal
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

    @property
    def has_rows(self) -> bool:
        """False for a model that was trained elsewhere."""
        return len(self.sample) > 0

    def need_rows(self, purpose: str) -> None:
        if not self.has_rows:
            raise Refusal(
                f"{purpose} needs the training rows, which an ONNX model does not hold. Fit an"
                " aggregate on your rows with it as a `model` member, and ask that."
            )

    @lazy
    def overlap(self) -> Overlap:
        return Overlap(self.sample, self.predictor.inputs())

    def lineage(self) -> list["Fit"]:
        """This fit and the stored models within it, at any depth, whose rows are known."""
        held = (fit for member in self._held() for fit in member.lineage())
        return [self, *held] if self.has_rows else []

    def has_unknown_rows(self) -> bool:
        """Whether it, or a model within it, was trained elsewhere."""
        return not self.has_rows or any(member.has_unknown_rows() for member in self._held())

    def _held(self) -> list["Fit"]:
        return self.learner.held_fits() if isinstance(self.learner, HoldsFits) else []
