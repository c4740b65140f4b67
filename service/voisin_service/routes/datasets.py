"""The routes of datasets."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from voisin_service.operations import datasets
from voisin_service.routes import examples
from voisin_service.routes.answers import page_answer
from voisin_service.routes.bodies import table_bytes, with_charset
from voisin_service.routes.formats import MEDIA_TYPES, TABLE_ANSWERS, table_format
from voisin_service.routes.openapi import LOCATION, table_body
from voisin_service.routes.parameters import IdempotencyKey, StoreDep, service_of
from voisin_service.routes.pieces import download
from voisin_service.routes.problems import problems
from voisin_service.routes.work import supervised
from voisin_service.schemas.datasets import Dataset, DatasetPage, RowPage, RowsQuery, UploadQuery
from voisin_service.schemas.pages import Page, PageQuery
from voisin_service.table_files import write_frames

router = APIRouter(prefix="/datasets", tags=["datasets"])

DatasetId = Annotated[str, Path(description="An id, or a name for its newest dataset.")]


@router.post(
    "",
    status_code=201,
    responses={201: {"headers": LOCATION}, **problems(408, 413)},
    openapi_extra=table_body(examples.UPLOADS, "multipart/form-data"),
)
async def upload_dataset(
    request: Request,
    response: Response,
    query: Annotated[UploadQuery, Query()],
    store: StoreDep,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """Store a table: CSV, TSV, Parquet, Arrow, Excel, JSON Lines or JSON, compressed or not.

    Send it as the body or as the multipart field `file`; its format is told from its content.
    A file that is ambiguous is refused, with the name of the parameter that settles it.
    `{"concat": [ids]}` makes a new dataset from stored ones.
    """
    data, query = await table_bytes(request), with_charset(request, query)
    dataset = await supervised(request, datasets.upload, store, data, query, idempotency_key)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


@router.get("", response_model=DatasetPage)
def list_datasets(query: Annotated[PageQuery, Query()], store: StoreDep) -> Page[Dataset]:
    """List the datasets, the newest first."""
    return datasets.list_datasets(store, query)


@router.get("/{id}", responses=problems(404))
def get_dataset(id: DatasetId, store: StoreDep) -> Dataset:
    """Show a dataset's columns, and how its file was read."""
    return datasets.get_dataset(store, id)


@router.get("/{id}/rows", response_model=RowPage, responses=TABLE_ANSWERS | problems(404, 406, 413))
async def get_rows(
    request: Request, id: DatasetId, query: Annotated[RowsQuery, Query()], store: StoreDep
) -> Response:
    """Read the rows: a page of JSON, or all of them as CSV, Parquet or Arrow, by `Accept`."""
    if wanted := table_format(request):
        pieces = write_frames(datasets.read_groups(store, id), wanted)
        return await download(request, pieces, MEDIA_TYPES[wanted])
    rows, cursor = await supervised(request, datasets.read_rows, store, id, query)
    limit = service_of(request).settings.max_answer_size
    return await supervised(request, page_answer, rows, cursor, limit, takes_turns=True)


@router.delete("/{id}", status_code=204, responses=problems(404, 409))
def delete_dataset(id: DatasetId, store: StoreDep) -> None:
    """Delete a dataset, unless a model was fitted or validated on it.

    A name that several datasets share is refused.
    """
    datasets.delete_dataset(store, id)
