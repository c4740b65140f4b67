"""Fitting an aggregate: cross-fit the members, weigh them, and refit those that have a weight."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, WrapValidator, model_validator

from voisin.aggregation.combination import AggregatePredictor, FittedAggregate, Part
from voisin.aggregation.crossing import Entry, MemberMatrix
from voisin.aggregation.fit import Fit, HoldsFits
from voisin.aggregation.members.given import Columns
from voisin.aggregation.members.kinds import AnyMember
from voisin.aggregation.members.member import Bank, Member
from voisin.aggregation.members.stored import Referent, StoredModel
from voisin.aggregation.solvers import DRAWING_SOLVERS, Solver
from voisin.aggregation.weighing import weigh
from voisin.data import splits
from voisin.data.predictor import Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.support.arrays import Floats, one_hot
from voisin.support.errors import Refusal
from voisin.support.progress import Progress
from voisin.support.settings import NotBoolean
from voisin.support.tags import stored
from voisin.support.threads import each_fit

MOST_PREDICTIONS = 500_000_000  # members × rows × targets: 4 GB
MOST_MEMBERS = 200_000
_FOLDS = 4


def _or_made_in_python(value: Any, parse: Callable[[Any], Member]) -> Member:
    """Some members have no JSON form: the built-in ones, and scikit-learn's estimators."""
    return value if isinstance(value, Member) else parse(value)


@stored("aggregate")
class Aggregate(Learner, HoldsFits):
    """The convex combination of a dictionary's members that has the least squared risk."""

    kind: Literal["aggregate"] = "aggregate"
    dictionary: list[Annotated[AnyMember, WrapValidator(_or_made_in_python)]] | None = Field(
        None, min_length=1, max_length=MOST_MEMBERS
    )
    """The members. The default is a built-in dictionary, sized to the table."""
    solver: Solver = "erm"
    """`erm`: the exact minimum on the simplex. `maurey`: an average of random draws from those
    weights. `greedy`: the same without chance. `select`: the best member. `span`: least squares
    with any weights, for regression."""
    n_draws: Annotated[int, Field(ge=1, le=100_000), NotBoolean] | None = None
    """For `maurey` and `greedy`. The default is about the square root of the number of rows."""

    @model_validator(mode="after")
    def _draws_are_used(self) -> Self:
        if self.n_draws is not None and self.solver not in DRAWING_SOLVERS:
            raise Refusal('n_draws is for the solvers "maurey" and "greedy"')
        return self

    @property
    def members(self) -> list[Member]:
        return list(self.dictionary or ())

    def with_members(self, members: list[Member]) -> "Aggregate":
        return self.model_copy(update={"dictionary": members})

    def spelled_out(self, forecasts: list[str], models: Mapping[str, Any]) -> "Aggregate":
        """Expand `columns`, by default into the `forecasts`, and look up stored models."""
        members: list[Member] = []
        for member in self.members:
            if isinstance(member, Columns):
                members += member.expand(forecasts)
            else:
                members.append(
                    member.looked_up(models) if isinstance(member, StoredModel) else member
                )
        for name, uses in Counter(member.name for member in members if member.name).items():
            if uses > 1:
                raise Refusal(f"{uses} members are named {name!r}; give each its own name.")
        if self.dictionary and not members:
            raise Refusal("The dictionary has no member; give `columns` some names.")
        return self.with_members(members) if members else self

    def _learners(self) -> list[Learner]:
        members: list[object] = [*self.members]
        return [member for member in members if isinstance(member, Learner)]

    def derives(self) -> bool:
        return self.dictionary is None or any(member.derives() for member in self._learners())

    def joint_columns(self) -> list[list[str]]:
        return [names for member in self._learners() for names in member.joint_columns()]

    def held_fits(self) -> list[Fit]:
        models = (member.model for member in self.members if isinstance(member, StoredModel))
        return [model.fit for model in models if isinstance(model, Referent)]

    def entries(self, sample: Sample, features: Features) -> list[Entry]:
        table = sample.table
        taken = {j for member in self.members for j in table.locate(member.own_columns())}
        free = tuple(j for j in features if j not in taken)
        plain = tuple(j for j in free if not table.columns[j].is_optional)
        entries, start, uses = [], 0, Counter(member.name for member in self.members)
        for member in self.members:
            name = member.name or member.default_name()
            if member.name is None:
                uses[name] += 1
                name += f"_{uses[name]}" if uses[name] > 1 else ""
            default = free if isinstance(member, Learner) and member.derives() else plain
            own = table.locate(dict.fromkeys(member.features)) if member.features else default
            entry = Entry(member, name, own, [], start)
            entry.names.extend(name + suffix for suffix in member.suffixes(sample, own))
            entries.append(entry)
            start = entry.span.stop
            _check_size(start, sample)
        return entries

    def check(self, sample: Sample, features: Features) -> None:
        if self.solver == "span" and sample.target.classes:
            raise Refusal('solver="span" is for regression: its weights can be negative.')
        entries = self.entries(sample, features)
        for entry in entries:
            with entry.blamed():
                if entry.member.uses_features and not entry.features:
                    raise Refusal("every feature is a member itself; give it features.")
                entry.member.check(sample, entry.features)
        learner = next((entry for entry in entries if entry.member.learns(sample)), None)
        if learner and not splits.folds(sample, _FOLDS, "members"):
            raise Refusal(
                f"Member {learner.name!r} must be cross-fitted, which takes two rows, groups and"
                f" times at least; these rows (n_samples={len(sample)}) cannot be split."
            )

    def check_rows(self, sample: Sample) -> None:
        for member in self._learners():
            member.check_rows(sample)

    def without_columns(self, names: set[str]) -> "Aggregate":
        kept = [member for member in self.members if names.isdisjoint(member.named_columns())]
        return self.with_members(kept or self.members)

    def fit(self, sample: Sample, features: Features, progress: Progress) -> AggregatePredictor:
        return self._fit(sample, features, progress, with_best=False)[0]

    def fit_with_rivals(
        self, sample: Sample, features: Features, progress: Progress
    ) -> tuple[Predictor, dict[str, Predictor]]:
        predictor, best = self._fit(sample, features, progress, with_best=True)
        return predictor, {"best_member": best}

    def _fit(
        self, sample: Sample, features: Features, progress: Progress, with_best: bool
    ) -> tuple[AggregatePredictor, AggregatePredictor]:
        """The aggregate and its best member, which is fitted only `with_best`."""
        entries = self.entries(sample, features)
        learners = {entry.start for entry in entries if entry.member.learns(sample)}
        folds = splits.folds(sample, _FOLDS, "members") if learners else []
        crossing, refitting = progress.split([len(folds) + 1, 1])
        with sample.sharing() as rows:
            banks = {e.start: e.fit(rows) for e in entries if not folds or e.start not in learners}
            # A validation fold with one group or time cannot tell its learners apart honestly.
            evenly = bool(learners) and not folds
            fitted = self._weigh(MemberMatrix(sample, entries, folds), banks, evenly, crossing)
            weights, risks = np.array([(m.weight, m.squared) for m in fitted.members]).T
            best = one_hot(len(risks), int(risks.argmin())) * with_best
            is_needed = (weights != 0) | (best != 0)
            wanted = [e for e in entries if e.start not in banks and is_needed[e.span].any()]
            banks |= _refit(wanted, rows, refitting)
        return (
            AggregatePredictor(_parts(entries, banks, weights), sample.target, fitted),
            AggregatePredictor(_parts(entries, banks, best), sample.target, fitted),
        )

    def _weigh(
        self, matrix: MemberMatrix, fixed: dict[int, Bank], evenly: bool, progress: Progress
    ) -> FittedAggregate:
        """The matrix ends here, since it may fill much of the memory that the refits need."""
        matrix.fill(fixed, progress)
        return weigh(matrix, self.solver, self.n_draws, evenly)


def _check_size(n_members: int, sample: Sample) -> None:
    columns = 1 if sample.target.is_binary else sample.target.width
    most = min(MOST_MEMBERS, MOST_PREDICTIONS // (len(sample) * columns))
    if n_members > most:
        raise Refusal(
            f"A dictionary of {n_members:,} members or more on {len(sample):,} rows is too large"
            f" for memory; use {most:,} members at most, or fewer rows."
        )


def _refit(entries: list[Entry], sample: Sample, progress: Progress) -> dict[int, Bank]:
    *steps, last = progress.split([1] * len(entries) + [1e-6])

    def fit(i: int) -> tuple[int, Bank]:
        bank = entries[i].fit(sample)
        steps[i].finish()
        return entries[i].start, bank

    banks = dict(each_fit(fit, range(len(entries))))
    last.finish()
    return banks


def _parts(entries: list[Entry], banks: dict[int, Bank], weights: Floats) -> tuple[Part, ...]:
    used = [(entry, np.flatnonzero(weights[entry.span])) for entry in entries]
    return tuple(
        Part(banks[entry.start].take(own), entry.start + own, weights[entry.start + own])
        for entry, own in used
        if len(own)
    )
