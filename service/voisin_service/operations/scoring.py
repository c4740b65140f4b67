"""A batch's work: each chunk of rows is scored into a part, and then the parts are joined.

No step holds more than one chunk, so memory does not grow with the dataset.
"""

import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import polars as pl

from voisin_service.errors import InvalidRequest, StorageUnavailable
from voisin_service.operations import dataset_files, datasets, jobs
from voisin_service.operations.answer_tables import answer_table
from voisin_service.operations.catalog import Catalog, ServedModel
from voisin_service.operations.inputs import with_kept
from voisin_service.operations.jobs import Attempt, Superseded
from voisin_service.operations.predictions import predict
from voisin_service.schemas.batches import BatchOptions
from voisin_service.storage import Store
from voisin_service.storage.files import storage_failures
from voisin_service.storage.records import BatchRecord, DatasetRecord
from voisin_service.tables import ReadAs, Table, TableError, conform

PARTS = "parts"


def score(model: ServedModel, rows: pl.DataFrame, options: BatchOptions) -> pl.DataFrame:
    inputs = conform(rows, with_kept(model.expected, options.keep))
    answer = predict(model, inputs.to_dict(), options.coverage, options.threshold)
    # Kept as stored, so that a column has one type in every chunk.
    return answer_table(answer, [rows[name] for name in options.keep])


def count_chunks(store: Store, attempt: Attempt) -> int:
    return _n_chunks(_batch(store, attempt))


def score_chunk(store: Store, catalog: Catalog, attempt: Attempt, chunk: int) -> None:
    batch = _batch(store, attempt)
    start = chunk * batch.chunk_rows
    with store.database.reading() as session:
        source = datasets.find(session, batch.dataset_id).file
    rows = dataset_files.read_slice(store.files, source, start, batch.chunk_rows)
    try:
        part = score(catalog.get(batch.model_id), rows, BatchOptions(**batch.options))
    except (TableError, InvalidRequest) as error:
        place = f"Counting rows from row {start} of the dataset: " if start else ""
        raise InvalidRequest(f"{place}{error}") from error
    store.files.write(_part(attempt, chunk), dataset_files.encode(part))
    with suppress(StorageUnavailable):
        jobs.add_progress(store, attempt, 1 / (_n_chunks(batch) + 1))


def join_parts(store: Store, attempt: Attempt) -> None:
    """Make the new dataset, and record it as the batch's result."""
    batch = _batch(store, attempt)
    keys = [_part(attempt, chunk) for chunk in range(_n_chunks(batch))]
    columns = dataset_files.read(store.files, keys[0]).clear()
    result = datasets.describe(Table(columns, ReadAs(format="parquet")), name=None)
    parts = (dataset_files.read(store.files, key) for key in keys)
    with storage_failures("join the batch's parts"), tempfile.TemporaryFile() as file:
        dataset_files.write(_counted(parts, result), file)
        file.seek(0)
        with store.files.adding(result.file, file), jobs.finishing(store, attempt) as session:
            session.add(result)
            session.get_one(BatchRecord, batch.id).result_id = result.id


def discard_parts(store: Store, attempt: Attempt) -> None:
    """Remove the parts of a try and of those before it. What this misses, the sweep removes."""
    tries = tuple(part_prefix(Attempt(attempt.job_id, n + 1)) for n in range(attempt.number))
    with suppress(StorageUnavailable):
        for key in store.files.written(PARTS):
            if key.startswith(tries):
                store.files.delete(key)


def part_prefix(attempt: Attempt) -> str:
    return f"{PARTS}/{attempt.job_id}-{attempt.number}-"


def _part(attempt: Attempt, chunk: int) -> str:
    return f"{part_prefix(attempt)}{chunk}.parquet"


def _counted(parts: Iterable[pl.DataFrame], result: DatasetRecord) -> Iterator[pl.DataFrame]:
    """Pass the parts on, and add their rows and their missing values to the record."""
    missing: Counter[str] = Counter()
    for part in parts:
        result.n_rows += part.height
        missing.update({column.name: column.null_count() for column in part})
        yield part
    result.columns = [column | {"n_missing": missing[column["name"]]} for column in result.columns]


def _n_chunks(batch: BatchRecord) -> int:
    return math.ceil(batch.n_rows / batch.chunk_rows)


def _batch(store: Store, attempt: Attempt) -> BatchRecord:
    with store.database.reading() as session:
        record = session.get(BatchRecord, attempt.job_id)
    if record is None:
        raise Superseded
    return record
