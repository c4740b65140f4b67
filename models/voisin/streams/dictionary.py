"""A stream's members, with the target and the columns that they imply."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from voisin.aggregation.members.given import ColumnMember, Columns
from voisin.aggregation.members.stored import StoredModel
from voisin.data.table import UNSEEN
from voisin.data.target import Target
from voisin.estimators.base import Estimator
from voisin.reading import ColumnType, Expected
from voisin.reading.cells import level_text
from voisin.streams.settings import MOST_FORECASTS, MOST_MEMBERS, Layout, StreamSettings
from voisin.support.errors import Refusal, quote, quote_all
from voisin.support.settings import Label


class Source(NamedTuple):
    """Where a member's forecasts are sent."""

    columns: list[str]
    classes: list[int]
    """The class whose probability each column holds; none for a regression."""


class Dictionary:
    """`stored` has the estimators that references mean."""

    def __init__(self, settings: StreamSettings, stored: Mapping[str, Estimator]) -> None:
        self.settings = settings
        self.models: dict[str, Estimator] = {}
        self._named: list[str] = []
        self._open: Columns | None = None
        columns: dict[str, ColumnMember] = {}
        for member in settings.dictionary:
            if isinstance(member, StoredModel):
                estimator = _estimator(member, stored)
                self.models[self._name(member.name or self._default_name(member))] = estimator
            elif isinstance(member, Columns) and member.names is None:
                self._open = member
            else:
                for one in member.expand([]) if isinstance(member, Columns) else [member]:
                    columns[self._name(one.name or one.default_name())] = one
        self.target = self._target([*columns.values()])
        self._sources = {name: self._source(name, member) for name, member in columns.items()}
        if self._open:
            self._open_classes = self._classes_of("columns", self._open.probability_of)
        self.inputs = _input_types(self.models.values())
        self._check()

    def names(self, layout: Layout) -> list[str]:
        """The members: first those that the dictionary names."""
        return [*self._named, *layout.found]

    def sources(self, layout: Layout) -> dict[str, Source]:
        return self._sources | {name: Source([name], self._open_classes) for name in layout.found}

    @property
    def is_open(self) -> bool:
        """Whether new columns become members."""
        return self._open is not None

    def types(self, layout: Layout) -> dict[str, ColumnType]:
        """The columns whose types are known."""
        settings, types = self.settings, dict(self.inputs)
        types |= {c: "number" for source in self._sources.values() for c in source.columns}
        types |= dict.fromkeys(layout.found, "number")
        types |= {name: "category" for name in (settings.series, settings.key) if name}
        types[settings.target] = "category" if self.target.classes else "number"
        types.pop(settings.time, None)
        return types | ({settings.time: layout.time_type} if layout.time_type else {})

    def expected(self, layout: Layout, storing: bool) -> Expected:
        """What the table reader is told."""
        (target, *ids), series, types = (
            self.settings.roles,
            self.settings.series,
            self.types(layout),
        )
        required = ids if storing else [series] if series else []
        return Expected(
            types,
            frozenset(required),
            keep=tuple(name for name in required if name not in types),
            positional=(*ids, *(name for name in types if name not in (target, *ids)), target),
            read_as=layout.read_as,
            reads_others=self.is_open or not layout.time_type,
        )

    def check_size(self, layout: Layout) -> None:
        most = min(MOST_MEMBERS, MOST_FORECASTS // self.target.width)
        if (n_members := len(self.names(layout))) > most:
            raise Refusal(
                f"This stream takes up to {most} members, and would have {n_members}. Send fewer"
                ' numeric columns, or name them in {"kind": "columns", "names": [...]}.'
            )

    def _name(self, name: str) -> str:
        if name in self._named:
            raise Refusal(f"Two members are named {quote(name)}; give one another `name`.")
        self._named.append(name)
        return name

    def _default_name(self, member: StoredModel) -> str:
        if isinstance(member.model, str):
            return member.model
        return f"model_{len(self.models) + 1}" if self.models else "model"

    def _target(self, columns: list[ColumnMember]) -> Target:
        described = [estimator.description_ for estimator in self.models.values()]
        labels: list[Label] = [*(self.settings.classes or ())]
        labels += [label for description in described for label in description.classes or ()]
        labels += [label for member in columns for label in member.class_columns or ()]
        single = [m.probability_of for m in (*columns, self._open) if m is not None]
        labels += [label for label in single if label is not None]
        if not labels:
            return Target(self.settings.target)
        target = Target(self.settings.target, _distinct(labels))
        positive = next((d.positive_class for d in described), None)
        return target.naming(positive if target.is_binary else None)

    def _source(self, name: str, member: ColumnMember) -> Source:
        if member.class_columns is None:
            return Source(member.own_columns(), self._classes_of(name, member.probability_of))
        return Source(member.own_columns(), list(map(self.target.position, member.class_columns)))

    def _classes_of(self, name: str, probability_of: Label | None) -> list[int]:
        """The class whose probability a single column holds."""
        classes = self.target.classes
        if not classes:
            return []
        if not self.target.is_binary:
            raise Refusal(
                f"{quote(name)}: one column cannot describe {len(classes)} classes; use `column`"
                " members with class_columns."
            )
        if probability_of is None and classes not in [(0, 1), (-1, 1)]:
            raise Refusal(f"{quote(name)}: say which of {list(classes)} it is the probability_of.")
        return [1 if probability_of is None else self.target.position(probability_of)]

    def _check(self) -> None:
        settings = self.settings
        sent = [column for source in self._sources.values() for column in source.columns]
        if taken := [name for name in sent if name in settings.roles]:
            raise Refusal(f"{quote_all(taken)} cannot be a member and the target, time, or an id.")
        if settings.target in self.inputs:
            raise Refusal(f"The target {quote(settings.target)} is an input of a member.")
        if self.target.classes and settings.loss != "squared":
            raise Refusal(f'For classes the loss is "squared"; got {settings.loss!r}.')
        for name, estimator in self.models.items():
            if self.target.classes and not estimator.description_.classes:
                raise Refusal(f"{quote(name)} predicts a number, and the stream has classes.")
        self.check_size(Layout())


def _estimator(member: StoredModel, stored: Mapping[str, Estimator]) -> Estimator:
    estimator = stored.get(member.model) if isinstance(member.model, str) else member.model
    if not isinstance(estimator, Estimator) or not hasattr(estimator, "n_features_in_"):
        raise Refusal(f"The member {quote(member.model)} is not a fitted Voisin estimator.")
    return estimator


def _distinct(labels: list[Label]) -> tuple[Label, ...]:
    """The classes, sorted, each as it was first written. A lone 1 or true implies the other."""
    classes = labels[:1]
    for label in labels[1:]:
        if Target("", tuple(classes)).find(label) == UNSEEN:
            classes.append(label)
    if classes in ([0], [1]):
        classes.append(type(classes[0])(not classes[0]))
    if len(classes) < 2:
        raise Refusal(f"Only the class {quote(classes[0])} is named; list them all in `classes`.")
    is_mixed = len({isinstance(label, str) for label in classes}) > 1
    return tuple(sorted([str(level_text(c)) for c in classes] if is_mixed else classes))


def _input_types(models: Iterable[Estimator]) -> dict[str, ColumnType]:
    """A column that the models read in different ways is kept as text, which suits them all."""
    pairs = dict.fromkeys((c.name, c.type) for model in models for c in model.description_.inputs)
    counts = Counter(name for name, _ in pairs)
    return {name: type if counts[name] == 1 else "category" for name, type in pairs}
