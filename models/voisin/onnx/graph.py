"""An ONNX graph as a predictor. onnx and onnxruntime are imported only when one is used."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Column, Table
from voisin.support.arrays import LARGEST, Array, Floats, Ints
from voisin.support.errors import Refusal, quote_all, rows_numbered
from voisin.support.lazy import lazy
from voisin.support.progress import Progress
from voisin.support.settings import Result
from voisin.support.tags import stored
from voisin.support.threads import each_slice

GRAPH_TAG = "onnx.graph"
_CHUNK_ROWS = 1024
_ROUNDING = 2e-3  # of probabilities, which may be float16


@stored("onnx.learner")
class Onnx(Learner):
    """A model that was imported as ONNX. It cannot be asked for in a fit."""

    kind: Literal["onnx"] = "onnx"

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        raise Refusal("An ONNX model cannot be fitted again; train it where it came from.")


@stored("onnx.fitted")
class FittedOnnx(Result):
    kind: Literal["onnx"] = "onnx"
    producer: str
    """The program that wrote the file, and its version."""


@stored("onnx.feed")
@dataclass(frozen=True)
class Feed:
    """One input of a graph, and the columns that fill it."""

    name: str
    element: str
    """NumPy's name for its type."""
    features: Features
    is_matrix: bool
    n_rows: int
    """How many rows it must be given at a time; 0 for any number."""
    texts: tuple[str, ...] = ()
    """For categories, what the graph is given for each level, and last for one that is unseen."""

    @lazy
    def _texts(self) -> Array:
        return np.array(self.texts, object)

    def tensor(self, table: Table) -> Array:
        values = table.values[:, self.features]
        if self.element == "object":
            tensor = self._texts[values.astype(np.int64)]
        else:
            with np.errstate(invalid="ignore", over="ignore"):
                tensor = values.astype(self.element)
            is_float = tensor.dtype.kind == "f"
            for row, j in np.argwhere(np.isinf(tensor) if is_float else tensor != values)[:1]:
                rule = f"the ONNX model takes it as {self.element}"
                raise table.cell_error(int(row), self.features[j], rule)
        if self.n_rows:
            tensor = np.resize(tensor, (self.n_rows, len(self.features)))
        return tensor if self.is_matrix else tensor[:, 0]


@stored(GRAPH_TAG)
@dataclass(frozen=True, eq=False)
class Graph(Predictor):
    file: Array
    """The bytes of a model that has one output."""
    columns: tuple[Column, ...]
    feeds: tuple[Feed, ...]
    order: Ints | None
    """For each of the sorted classes, its column in the output."""
    fitted: FittedOnnx

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Graph, tuple(getattr(self, field.name) for field in fields(self))

    @lazy
    def _session(self) -> Any:
        # Its own builds report their use to their maker, unless told not to before the import.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        from voisin.onnx.proto import parse, reading

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # chunks share our pool
        options.enable_cpu_mem_arena = False  # it would keep the largest request's memory
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        with reading():
            parse(data := self.file.tobytes())  # a Voisin file can hold any graph too
        with _failure(lambda: "cannot be loaded"):
            return onnxruntime.InferenceSession(
                data, options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def estimate(self, table: Table) -> Estimate:
        def run(rows: slice) -> Floats:
            with rows_numbered(range(rows.start, rows.stop)):
                return self._checked(self._run(part := table.take(rows)), part)

        size = max(feed.n_rows for feed in self.feeds) or _CHUNK_ROWS
        return Estimate(np.concatenate([self._none, *each_slice(run, len(table), size)]))

    @property
    def _none(self) -> Floats:
        return np.zeros((0, 1 if self.order is None else len(self.order)))

    def _run(self, table: Table) -> Floats:
        tensors = {feed.name: feed.tensor(table) for feed in self.feeds}
        session, n_rows = self._session, len(next(iter(tensors.values())))
        with _failure(lambda: f"failed on these rows{self._suspects(table)}"):
            (output,) = session.run(None, tensors)
            values = np.asarray(output, np.float64).reshape(n_rows, -1)[: len(table)]
        width = self._none.shape[1]
        if (values.shape[1], width) == (1, 2):
            return np.hstack([1 - values, values])
        if values.shape[1] != width:
            raise Refusal(f"The ONNX model gives {values.shape[1]} numbers a row, not {width}.")
        return values

    def _suspects(self, table: Table) -> str:
        """An encoder that was exported with handle_unknown="error" does not name its column."""
        names = [
            column.name
            for column, codes in zip(self.columns, table.values.T, strict=True)
            if column.levels and np.isin(codes, [UNSEEN, column.code(None)]).any()
        ]
        return f", which have new or missing values of {quote_all(names)}" if names else ""

    def _checked(self, values: Floats, table: Table) -> Floats:
        for row in np.flatnonzero(~(np.abs(values) <= LARGEST).all(axis=1))[:1].tolist():
            for j in np.flatnonzero(np.isnan(table.values[row]))[:1].tolist():
                raise table.cell_error(row, j, "the ONNX model has no answer without it")
            raise Refusal("The ONNX model predicts NaN or infinity for some of these rows.")
        if self.order is None:
            return values
        if values.min() < -_ROUNDING or np.abs(values.sum(axis=1) - 1).max() > _ROUNDING:
            raise Refusal(
                "The ONNX model gives several numbers a row, which are not probabilities. It must"
                " predict one number, or end as predict_proba or a softmax does."
            )
        values = values[:, self.order].clip(0, 1)
        return values / values.sum(axis=1, keepdims=True)

    @lazy
    def _trial_seconds(self) -> float:
        """Run one made-up row. Its values may be unknown to an encoder, and its answer NaN."""
        from voisin.onnx.proto import lenient

        row = Table(self.columns, np.array([[c.type != "category" for c in self.columns]], float))
        tried, _ = self, self._session
        try:
            values = self._run(row)
        except Refusal:
            tried = replace(self, file=np.frombuffer(lenient(self.file.tobytes()), np.uint8))
            values = tried._run(row)
        if np.isfinite(values).all():
            self._checked(values, row)
        start = time.thread_time()
        tried._run(row)
        return time.thread_time() - start

    def prepare(self) -> None:
        _ = self._trial_seconds

    def seconds_per_row(self) -> float:
        """By the file's size, as on any machine, unless a small graph proves to be slow."""
        estimate = 2e-6 + 2e-11 * len(self.file) + 1e-7 * len(self.columns)
        return self._trial_seconds if self._trial_seconds > 5e-3 + estimate else estimate

    def inputs(self) -> Features:
        return tuple(range(len(self.columns)))

    def summary(self) -> FittedOnnx:
        return self.fitted


@contextmanager
def _failure(what: Callable[[], str]) -> Iterator[None]:
    """The graph is the user's, and so is whatever goes wrong in it."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        reason = str(error).rpartition("Status Message: ")[2].strip()
        raise Refusal(f"The ONNX model {what()}: {reason:.500}") from error
