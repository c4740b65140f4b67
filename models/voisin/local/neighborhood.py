"""What k-NN and the kernels share: the choice of the space in which rows are near."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from voisin.columns.metric import Scaling
from voisin.data import splits
from voisin.data.predictor import Features, Predictor
from voisin.data.sample import Sample
from voisin.data.target import Target
from voisin.local.base import LocalLearner, LocalPredictor, is_lone_vector
from voisin.local.embedding import learn_embedding
from voisin.local.space import Space
from voisin.support.arrays import deviation
from voisin.support.progress import SILENT, Progress

# Below, an embedding overfits. Above, searching its 32 coordinates takes too long.
_FEWEST_EMBEDDED_ROWS, _MOST_EMBEDDED_ROWS = 1000, 200_000
_MERGED_CLASSES = 16
_SURE = 2.0


class NeighborhoodLearner(LocalLearner):
    scaling: Scaling | Literal["auto"] = "auto"  # type: ignore[assignment]
    """What each numeric feature is divided by: 1 (`none`), its standard deviation (`standard`),
    or a scale learned from the training rows (`learned`). With `embedding`, distances are taken
    after a learned map of the whole row. `auto` is `none` when a bandwidth is given, or when the
    only feature is a plain number, and otherwise the better of `learned` and `embedding`."""

    tries_embedding: ClassVar[bool] = True

    @abstractmethod
    def fit_in(self, space: Space, progress: Progress) -> LocalPredictor: ...

    def _fit_derived(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        if not sample.target.has_many_classes:
            return self.fit_as_given(sample, features, progress)
        predictor = self.fit_as_given(_with_few_classes(sample), features, progress)
        return predictor.over(sample)

    def fit_as_given(
        self, sample: Sample, features: Features, progress: Progress
    ) -> LocalPredictor:
        scaling = self._scaling(sample, features)
        if scaling == "embedding":
            return self._embedded(splits.watching(sample), features, progress).over(sample)
        trying, tuning = progress.split([1, 1])
        space = self._space(sample, features)
        if scaling == "learned" and self._may_embed(sample):
            # The map has learned from its rows, so only others can tell how good it is.
            part = splits.watching(sample)
            embedded = self._embedded(part, features, SILENT)
            rival = self.fit_in(Space(space.metric, part), SILENT)
            # A vector was made for its cosines, so it takes evidence to set them aside.
            if _wins(embedded, rival, part, _SURE * is_lone_vector(sample.table, features)):
                progress.finish()
                return embedded.over(sample)
        trying.finish()
        return self.fit_in(space, tuning)

    def _may_embed(self, sample: Sample) -> bool:
        is_sized = _FEWEST_EMBEDDED_ROWS <= len(sample.one_of_each()) <= _MOST_EMBEDDED_ROWS
        return self.scaling == "auto" and self.tries_embedding and is_sized

    def _embedded(self, part: Sample, features: Features, progress: Progress) -> LocalPredictor:
        return self.fit_in(Space(learn_embedding(part, features), part), progress)


def _with_few_classes(sample: Sample) -> Sample:
    """To tune on, at a cost that does not grow with the classes. Rows of one class stay alike and
    those of two nearly always differ, so the squared risk is much the same."""
    merged = np.argsort(np.argsort(-sample.mean, kind="stable")) % _MERGED_CLASSES
    target = Target("merged", tuple(range(_MERGED_CLASSES)))

    def merge(rows: Sample, watched: Sample | None = None) -> Sample:
        y = merged[rows.y.astype(np.int64)].astype(np.float64)
        return rows.changed(y=y, target=target, watched=watched)

    return merge(sample, sample.watched and merge(sample.watched))


def _wins(own: LocalPredictor, rival: LocalPredictor, part: Sample, n_errors: float) -> bool:
    """Whether it is better on the watched rows, by so many standard errors."""
    if (watched := part.watched) is None:
        return False
    ours, theirs = (
        part.target.losses(each.estimate(watched.table).values, watched.y) for each in (own, rival)
    )
    gains = (theirs - ours) * watched.row_weights
    return bool(gains.mean() > n_errors * deviation(gains) / len(gains) ** 0.5)
