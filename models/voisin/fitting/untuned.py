"""A local model that averages more rows, with the settings, scales and residuals that it had."""

from dataclasses import replace

import numpy as np

from voisin.assessment.later import Forked, last_day
from voisin.assessment.local_parts import as_local
from voisin.assessment.risk import Predictions
from voisin.columns.derivation import Derivation, DerivedPredictor
from voisin.data.predictor import NO_ROWS, Predictor
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Table
from voisin.fitting.description import Source
from voisin.fitting.model import TrainedModel
from voisin.local.base import LocalPredictor
from voisin.local.cell_tree import Boxes
from voisin.local.cells import Edges, Grid
from voisin.local.partition import PartitionPredictor
from voisin.local.space import Space
from voisin.support.errors import Refusal

# For the empirical risk, which must not cost more than all the rest.
_SECONDS, _SCORED_ROWS = 0.1, (200, 2000)


def untuned(model: TrainedModel, sample: Sample, source: Source) -> TrainedModel:
    """The sample is the model's own rows, and then the new ones."""
    old = model.fit
    if sample.target.classes != old.sample.target.classes:
        raise Refusal("The new rows have a class that the model lacks; refit it with retune=true.")
    predictor = _over(old.predictor, old.sample, sample)
    n_scored = int(np.clip(_SECONDS / predictor.seconds_per_row(), *_SCORED_ROWS))
    scored = sample.take(sample.some_rows(n_scored))
    on_training = Predictions.of(scored, predictor.estimate(scored.table).values)
    fit = replace(old, sample=sample, predictor=predictor)
    return TrainedModel(fit, source, on_training, inherited=model.held_out or model.inherited)


def _over(predictor: Predictor, old: Sample, sample: Sample) -> Predictor:
    if isinstance(predictor, Forked):
        within = later = _over(predictor.within, old, sample)
        if predictor.later is not predictor.within:
            later = _over(predictor.later, old, sample)
        end = last_day(sample, predictor.column)
        return replace(
            predictor,
            end=end,
            within=within,
            later=later,
            tested=NO_ROWS,
            trial=predictor.trial[:0],
        )
    if (part := as_local(predictor)) is None:
        raise Refusal(
            "retune=false is for `partition`, `knn` and `kernel`, which only average their rows."
            " An aggregate must be fitted again; leave it out."
        )
    local, derivation = part.predictor, part.derivation
    is_tree = isinstance(local, PartitionPredictor) and isinstance(local.cells, Boxes)
    if derivation or is_tree or local.metric.scaling == "embedding":
        derivation = _hiding_new_levels(derivation, old.table, sample.table)
    if derivation is None:
        return _averaging(local, sample)
    # The old rows keep their derived values, for which no row's own target was used.
    added = derivation.apply(sample.table.take(slice(len(old), None)))
    table = Table(added.columns, np.vstack([local.space.sample.table.values, added.values]))
    return DerivedPredictor(derivation, _averaging(local, sample.changed(table=table)))


def _hiding_new_levels(derivation: Derivation | None, old: Table, new: Table) -> Derivation | None:
    """What was learned of each level has no place for new ones, which so count as unseen."""
    grown = [j for j, column in enumerate(new.columns) if column.levels != old.columns[j].levels]
    if not grown:
        return derivation
    derivation = derivation or Derivation(old.columns, (), None)
    known = dict(derivation.known or ())
    for j in grown:
        codes = known.get(j, np.arange(float(len(old.columns[j].levels))))
        known[j] = np.append(codes, np.full(len(new.columns[j].levels) + 1 - len(codes), UNSEEN))
    return replace(derivation, known=tuple(known.items()))


def _averaging(local: LocalPredictor, sample: Sample) -> LocalPredictor:
    """Whatever pointed at the old rows points at these."""
    metric = replace(local.metric, training=local.metric.training and sample.table)
    if isinstance(local, PartitionPredictor) and isinstance(local.cells, Grid | Edges):
        cells = replace(local.cells, metric=replace(local.cells.metric, training=metric.training))
        cells = replace(cells, training=sample.table) if isinstance(cells, Grid) else cells
        local = replace(local, cells=cells)
    return replace(local, space=Space(metric, sample))  # type: ignore[type-var]
