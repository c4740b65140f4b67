"""The routes that move a model out of the service, and into it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from voisin.support.supervision import need
from voisin_service.operations import transfer
from voisin_service.routes.bodies import table_bytes
from voisin_service.routes.openapi import BINARY, FILE_BODY, LOCATION
from voisin_service.routes.parameters import IdempotencyKey, ModelRef, StoreDep
from voisin_service.routes.pieces import in_pieces
from voisin_service.routes.problems import problems
from voisin_service.routes.serving import served_model
from voisin_service.routes.work import supervised
from voisin_service.schemas.models import Model, Name

router = APIRouter(prefix="/models", tags=["models"])


class ImportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name | None = Field(
        default=None,
        description="The model becomes this name's next version. By default it has only an id.",
    )


@router.get(
    "/{ref}/export",
    response_class=Response,
    responses={200: {"description": "The model's file.", "content": BINARY}, **problems(404, 409)},
)
async def export_model(request: Request, ref: ModelRef) -> Response:
    """Download a model as one file, which another service imports and `voisin.load` opens.

    The file is arrays and JSON, and holds the training rows.
    """
    model = await served_model(request, ref)

    def export() -> bytes:
        need("answer", model.nbytes)
        return transfer.export_model(model)

    headers = {"Content-Disposition": f'attachment; filename="{model.id}.safetensors"'}
    return in_pieces([await supervised(request, export)], "application/octet-stream", headers)


@router.post(
    "/import",
    status_code=201,
    responses={
        201: {"description": "The model is ready.", "headers": LOCATION},
        **problems(408, 413),
    },
    openapi_extra=FILE_BODY,
)
async def import_model(
    request: Request,
    response: Response,
    query: Annotated[ImportQuery, Query()],
    store: StoreDep,
    idempotency_key: IdempotencyKey = None,
) -> Model:
    """Store a model from its exported file, or from one that `voisin.save` wrote.

    Send it as the body or as the multipart field `file`. Reading it runs no code. A file that is
    damaged, or from a newer version of Voisin, is refused.
    """
    data = await table_bytes(request)

    def store_model() -> Model:
        need("model", 5 * len(data))  # its arrays, its indexes, and the file that is stored
        return transfer.import_model(store, data, query.name, idempotency_key)

    model = await supervised(request, store_model)
    response.headers["Location"] = f"/v1/models/{model.id}"
    return model
