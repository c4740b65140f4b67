"""Fitting an aggregate: cross-fit the members, weigh them, and refit those that have a weight."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, WrapValidator, model_validator

from voisin.aggregation.bagging import Bag
from voisin.aggregation.combination import AggregatePredictor, FittedAggregate, Part, refuse_missing
from voisin.aggregation.crossing import Entry, MemberMatrix
from voisin.aggregation.fit import Fit, HoldsFits
from voisin.aggregation.members.builtin import builtin_dictionary, is_large
from voisin.aggregation.members.given import ColumnMember, Columns
from voisin.aggregation.members.kinds import AnyMember
from voisin.aggregation.members.member import Bank, Member, Single
from voisin.aggregation.members.stored import Referent, StoredModel
from voisin.aggregation.racing import survivors
from voisin.aggregation.sleepers import with_stand_ins
from voisin.aggregation.solvers import DRAWING_SOLVERS, Solver
from voisin.aggregation.weighing import weigh
from voisin.columns.derivation import derive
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
_LONG_ROWS = 40_000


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

    def keeps_sign(self) -> bool:
        return self.dictionary is None and self.solver != "span"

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
            if not member.takes_vectors and (
                vectors := [j for j in own if table.columns[j].length]
            ):
                if member.features:
                    column = table.columns[vectors[0]].name
                    raise Refusal(f"Member {name!r} takes no vector, and {column!r} is one.")
                own = tuple(j for j in own if j not in vectors)
            entry = Entry(member, name, own, [], start)
            entry.names.extend(name + suffix for suffix in member.suffixes(sample, own))
            entries.append(entry)
            start = entry.span.stop
            _check_size(start, sample)
        return entries

    def check(self, sample: Sample, features: Features) -> None:
        if self.solver == "span" and sample.target.classes:
            raise Refusal('solver="span" is for regression: its weights can be negative.')
        if self.dictionary is None:
            return _check_splits("The built-in members", sample)
        entries = self.entries(sample, features)
        for entry in entries:
            with entry.blamed():
                if entry.member.uses_features and not entry.features:
                    raise Refusal("every feature is a member itself; give it features.")
                entry.member.check(sample, entry.features)
        self._check_complete(sample)
        learner = next((entry for entry in entries if entry.member.learns(sample)), None)
        if learner:
            _check_splits(f"Member {learner.name!r}", sample)

    def check_rows(self, sample: Sample) -> None:
        for member in self._learners():
            member.check_rows(sample)
        self._check_complete(sample)

    def _check_complete(self, sample: Sample) -> None:
        if self.solver == "span":
            names = [name for member in self.members for name in member.own_columns()]
            refuse_missing(sample.table, sample.table.locate(names))

    def without_columns(self, names: set[str]) -> "Aggregate":
        kept = [member for member in self.members if names.isdisjoint(member.named_columns())]
        return self.with_members(kept) if kept else self

    def fit(self, sample: Sample, features: Features, progress: Progress) -> AggregatePredictor:
        return self._fit(sample, features, progress, with_rivals=False)[0]

    def fit_with_rivals(
        self, sample: Sample, features: Features, progress: Progress
    ) -> tuple[Predictor, dict[str, Predictor]]:
        return self._fit(sample, features, progress, with_rivals=True)

    def _fit(
        self, sample: Sample, features: Features, progress: Progress, with_rivals: bool
    ) -> tuple[AggregatePredictor, dict[str, Predictor]]:
        derivation, derived, own = None, sample, self
        if self.dictionary is None:  # its members share one set of derived columns
            derivation, derived, features = derive(sample, features)
            sample = sample if derivation else derived
            own = self.with_members(builtin_dictionary(derived, features))
        entries, is_race = own.entries(derived, features), own is not self and is_large(sample)
        learners = [entry for entry in entries if entry.member.learns(sample)]
        folds = _folds(sample, is_race) if learners else []
        crossing, refitting = progress.split([len(folds) + 1, 1])
        with derived.sharing() as rows:
            starts = {entry.start for entry in learners if folds}
            banks = {entry.start: entry.fit(rows) for entry in entries if entry.start not in starts}
            matrix = MemberMatrix(sample, entries, folds, derivation)
            matrix.fill(banks)
            _cross_fit(matrix, learners, len(folds), is_race, crossing)
            # A validation fold with one group or time cannot tell its learners apart honestly.
            fitted = weigh(matrix, self.solver, self.n_draws, evenly=bool(learners) and not folds)
            entries, stopped = matrix.entries, matrix.stopped
            del matrix  # it may fill much of the memory that the refits need
            weights = {"": np.array([member.weight for member in fitted.members])}
            weights |= self._rivals(fitted) if with_rivals else {}
            is_needed = np.any(list(weights.values()), axis=0)
            wanted = [e for e in entries if e.start not in banks and is_needed[e.span].any()]
            banks |= _refit(wanted, rows, stopped, refitting)
        fallback = None if self.solver == "span" else sample.mean
        found = {
            name: AggregatePredictor(
                _parts(entries, banks, each), sample.target, fitted, derivation, fallback
            )
            for name, each in weights.items()
        }
        return found.pop(""), dict(found)

    def _rivals(self, fitted: FittedAggregate) -> dict[str, Floats]:
        """The weights of simpler rules."""
        risks = np.array([member.squared for member in fitted.members])
        rivals = {"best_member": one_hot(len(risks), int(risks.argmin()))}
        if fitted.duality_gap is None and self.solver != "span":
            rivals["best_member"] = with_stand_ins(rivals["best_member"])
        if self.members and all(isinstance(m, ColumnMember | StoredModel) for m in self.members):
            rivals["mean_of_members"] = np.full(len(risks), 1 / len(risks))
        return rivals


def _check_splits(who: str, sample: Sample) -> None:
    if not splits.folds(sample, _FOLDS, "members"):
        raise Refusal(
            f"{who} must be cross-fitted, which takes two rows, groups and times at least; these"
            f" rows (n_samples={len(sample)}) cannot be split."
        )


def _folds(sample: Sample, is_race: bool) -> list[splits.Split]:
    """A long table's weights need only some of its rows: with `time`, the latest."""
    if not is_race or (sample.time is None and len(sample) <= _LONG_ROWS):
        return splits.folds(sample, _FOLDS, "members")
    found = splits.folds(sample, 2 * _FOLDS - 1, "members")
    return found[-max(2, 2 * len(found) // (2 * _FOLDS - 1)) :][::-1]


def _cross_fit(
    matrix: MemberMatrix, learners: list[Entry], n_folds: int, is_race: bool, progress: Progress
) -> None:
    if not is_race or n_folds < 2:
        return matrix.cross_fit(learners, range(n_folds), progress)
    heat, rest = progress.split([2, n_folds - 1])
    matrix.cross_fit(learners, [0], heat)
    matrix.keep(survivors(matrix.errors(0)))
    matrix.cross_fit(matrix.entries, range(1, n_folds), rest)


def _check_size(n_members: int, sample: Sample) -> None:
    columns = 1 if sample.target.is_binary else sample.target.width
    most = min(MOST_MEMBERS, MOST_PREDICTIONS // (len(sample) * columns))
    if n_members > most:
        raise Refusal(
            f"A dictionary of {n_members:,} members or more on {len(sample):,} rows is too large"
            f" for memory; use {most:,} members at most, or fewer rows."
        )


def _refit(
    entries: list[Entry],
    sample: Sample,
    stopped: dict[str, dict[int, Predictor]],
    progress: Progress,
) -> dict[int, Bank]:
    """A member that stopped early keeps its folds' fits, unless those have not seen the latest."""
    *steps, last = progress.split([1] * len(entries) + [1e-6])

    def fit(i: int) -> tuple[int, Bank]:
        entry, fits = entries[i], [fit for _, fit in sorted(stopped[entries[i].name].items())]
        if fits and sample.time is None:
            bank: Bank = Single(Bag.of(fits, sample))
        else:
            member = entry.member.settled(fits) if fits else entry.member
            bank = entry._replace(member=member).fit(sample)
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
