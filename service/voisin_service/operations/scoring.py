"""A batch's work: each chunk of rows is scored into a part, and then the parts are joined.

No step holds more than one chunk, so memory does not grow with the dataset.
"""

import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import polars as pl

from voisin import Refusal
from voisin.reading import ReadAs, TypedTable, conform
from voisin.reading.names import match_names
from voisin_service.errors import InvalidRequest, StorageUnavailable
from voisin_service.operations import dataset_files, datasets, jobs
from voisin_service.operations.answer_tables import answer_table
from voisin_service.operations.catalog import Catalog, ServedModel
from voisin_service.operations.inputs import with_kept
from voisin_service.operations.jobs import JobTry, Superseded
from voisin_service.schemas.predictions import AnswerOptions
from voisin_service.storage import Store
from voisin_service.storage.files import storage_failures
from voisin_service.storage.records import BatchRecord, DatasetRecord

PARTS = "parts"


def score(model: ServedModel, table: TypedTable, options: AnswerOptions) -> pl.DataFrame:
    inputs = conform(table.frame, with_kept(model.expected, options.keep), table.read_as)
    answer = model.estimator.ask(inputs.to_dict(), options)
    # Kept as stored, so that a column has one type in every chunk.
    kept = match_names(options.keep, table.frame.columns)
    return answer_table(answer, [table.frame[given].alias(name) for name, given in kept.items()])


def count_chunks(store: Store, job_try: JobTry) -> int:
    return _n_chunks(_batch(store, job_try))


def score_chunk(store: Store, catalog: Catalog, job_try: JobTry, chunk: int) -> None:
    batch = _batch(store, job_try)
    start = chunk * batch.chunk_rows
    with store.database.reading() as session:
        source = datasets.find(session, batch.dataset_id)
    rows = datasets.read_slice(store, source, start, batch.chunk_rows)
    try:
        part = score(catalog.get(batch.model_id), rows, AnswerOptions(**batch.options))
    except (Refusal, InvalidRequest) as error:
        place = f"Counting rows from row {start} of the dataset: " if start else ""
        raise InvalidRequest(f"{place}{error}") from error
    store.files.write(_part(job_try, chunk), dataset_files.encode(part))
    with suppress(StorageUnavailable):
        jobs.add_progress(store, job_try, 1 / (_n_chunks(batch) + 1))


def join_parts(store: Store, job_try: JobTry) -> None:
    """Make the new dataset, and record it as the batch's result."""
    batch = _batch(store, job_try)
    keys = [_part(job_try, chunk) for chunk in range(_n_chunks(batch))]
    columns = dataset_files.read(store.files, keys[0]).clear()
    result = datasets.describe(TypedTable(columns, ReadAs(format="parquet")), name=None)
    parts = (dataset_files.read(store.files, key) for key in keys)
    with storage_failures("join the batch's parts"), tempfile.TemporaryFile() as file:
        dataset_files.write(_counted(parts, result), file)
        file.seek(0)
        with store.files.adding(result.file, file), jobs.finishing(store, job_try) as session:
            session.add(result)
            session.get_one(BatchRecord, batch.id).result_id = result.id


def discard_parts(store: Store, job_try: JobTry) -> None:
    """Remove the parts of a try and of those before it. What this misses, the sweep removes."""
    tries = tuple(part_prefix(JobTry(job_try.job_id, n + 1)) for n in range(job_try.number))
    with suppress(StorageUnavailable):
        for key in store.files.written(PARTS):
            if key.startswith(tries):
                store.files.delete(key)


def part_prefix(job_try: JobTry) -> str:
    return f"{PARTS}/{job_try.job_id}-{job_try.number}-"


def _part(job_try: JobTry, chunk: int) -> str:
    return f"{part_prefix(job_try)}{chunk}.parquet"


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


def _batch(store: Store, job_try: JobTry) -> BatchRecord:
    with store.database.reading() as session:
        record = session.get(BatchRecord, job_try.job_id)
    if record is None:
        raise Superseded
    return record
