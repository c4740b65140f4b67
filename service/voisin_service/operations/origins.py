"""What the service knows of a model beyond its estimator. An exported file carries it as notes."""

from pydantic import BaseModel

from voisin_service.schemas.datasets import Dataset
from voisin_service.schemas.stored_requests import StoredRequest


class Origin(BaseModel):
    """How a model was asked for, and how its training table was read."""

    request: StoredRequest
    dataset: Dataset
