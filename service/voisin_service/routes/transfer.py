"""The routes that move a model out of the service, and into it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from voisin.support.supervision import need
from voisin_service.errors import InvalidRequest
from voisin_service.operations import registry, transfer
from voisin_service.routes.bodies import table_bytes
from voisin_service.routes.openapi import BINARY, FILE_BODY, LOCATION
from voisin_service.routes.parameters import IdempotencyKey, ModelRef, service_of
from voisin_service.routes.pieces import in_pieces
from voisin_service.routes.problems import problems
from voisin_service.routes.serving import served_model
from voisin_service.routes.waiting import wait_for
from voisin_service.routes.work import allowance_of, in_thread, supervised
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import ImportQuery, Model

router = APIRouter(prefix="/models", tags=["models"])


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
        202: {"description": "A worker has yet to try it.", "headers": LOCATION, "model": Model},
        **problems(408, 413, 429),
    },
    openapi_extra=FILE_BODY,
)
async def import_model(
    request: Request,
    response: Response,
    query: Annotated[ImportQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Model:
    """Store a model from its exported file, one that `voisin.save` wrote, or an ONNX file.

    Send it as the body or as the multipart field `file`. A file that is damaged, or from a newer
    version of Voisin, is refused. So is ONNX that refers to other files, or has custom operators
    or unbounded loops. A worker tries ONNX once, under a fit's limits; the answer is 202 if that
    has not ended within `wait` seconds.
    """
    service, data = service_of(request), await table_bytes(request)

    def store_model() -> Model:
        need("model", 5 * len(data))  # its arrays, its indexes, and the file that is stored
        limit = service.settings.max_queue_length
        return transfer.import_model(service.store, data, query, idempotency_key, limit)

    model = await supervised(request, store_model)
    allowance_of(request.scope).keep_only(0)
    service.dispatcher.wake()
    model = await wait_for(request, model, registry.get_model, query.wait)
    if model.error is not None:
        await in_thread(registry.delete_model, service.store, model.id)
        raise InvalidRequest(model.error)
    service.catalog.forget_references()
    response.status_code = 201 if model.status is Status.READY else 202
    response.headers["Location"] = f"/v1/models/{model.id}"
    return model
