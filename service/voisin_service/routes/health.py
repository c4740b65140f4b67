"""Probes for a supervisor or a load balancer."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from voisin_service.routes import metrics
from voisin_service.routes.parameters import StoreDep
from voisin_service.routes.problems import problems

router = APIRouter(tags=["health"])
router.include_router(metrics.router)
NO_KEY: dict[str, list[object]] = {"security": []}


class Health(BaseModel):
    status: Literal["ok"] = Field(
        description="Always `ok`; a failing probe answers with a problem."
    )


@router.get("/health/live", openapi_extra=NO_KEY)
async def check_live() -> Health:
    """The process answers."""
    return Health(status="ok")


@router.get("/health/ready", responses=problems(403, 503), openapi_extra=NO_KEY)
def check_ready(store: StoreDep) -> Health:
    """The kernels are loaded, and the database answers."""
    store.database.ping()
    return Health(status="ok")
