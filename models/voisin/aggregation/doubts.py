"""Noticing a member that was trained elsewhere, and seems to have seen these rows."""

from collections.abc import Iterator

from voisin.aggregation.aggregate import Aggregate
from voisin.aggregation.combination import FittedAggregate
from voisin.aggregation.fit import Fit
from voisin.aggregation.members.ensembles import ExtraTrees, GradientBoosting
from voisin.aggregation.members.linear import Additive
from voisin.data.column_warning import ColumnWarning
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.support.progress import SILENT

# A member's risk is doubted below these shares of:
_OF_LEARNERS = 0.4  # what can honestly be learned from the features
_OF_OTHERS = 0.1  # the next best member's, where there is no feature
_OF_CONSTANT = 1e-4
_FEWEST_ROWS, _MOST_ROWS = 30, 5000


def too_good(fit: Fit) -> Iterator[ColumnWarning]:
    fitted, sample = fit.predictor.summary(), fit.sample
    if not isinstance(fit.learner, Aggregate) or len(sample) < _FEWEST_ROWS:
        return
    assert isinstance(fitted, FittedAggregate)
    entries, risks = fit.learner.entries(sample, fit.features), [m.squared for m in fitted.members]
    suspects = [e for e in entries if e.member.is_unchecked() and fitted.members[e.start].weight]
    if not suspects:
        return
    least = min(risks[entry.start] for entry in suspects)
    constant = sample.spread**2 * sample.target.width * sample.target.loss_factor
    # Forecasts know much that a date does not, so a date is no measure of them.
    features = {j for entry in suspects for j in entry.features}
    features = {j for j in features if sample.table.columns[j].type != "datetime"}
    if features:
        learned = [risks[e.start] for e in entries if not e.member.is_unchecked()]
        limit = _OF_LEARNERS * min([constant, *learned])
        if least < limit:
            limit = min(limit, _OF_LEARNERS * _honest_risk(sample, tuple(sorted(features))))
    else:
        limit = _OF_OTHERS * min([constant, *sorted(risks)[1:]]) * (len(risks) > 1)
    for entry in suspects:
        if risks[entry.start] < max(limit, _OF_CONSTANT * constant):
            detail = (
                f"The member {entry.name!r} predicts these rows far better than expected. If it"
                " was trained on them, its weight is too high and the held-out risk too low:"
                " give predictions that were made out of sample."
            )
            column = next(iter(entry.member.own_columns()), sample.target.name)
            yield ColumnWarning(column=column, reason="too_good", detail=detail)


def _honest_risk(sample: Sample, features: Features) -> float:
    trees = ExtraTrees(n_estimators=20, min_samples_leaf=2), GradientBoosting(max_iter=50)
    learner = Aggregate(dictionary=[Additive(), *trees[: 1 if sample.target.width > 10 else 2]])
    rows = sample.take(sample.some_rows(_MOST_ROWS))
    return learner.fit(rows, features, SILENT).fitted.objective
