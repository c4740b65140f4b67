"""A small client of a running service. It imports the library only to send a data frame."""

from voisin_service.client.answers import Dataset, Model, Prediction, Risk
from voisin_service.client.client import DEFAULT_URL, Client
from voisin_service.client.errors import ClientError, FitFailed, Refused, Unreachable

__all__ = [
    "DEFAULT_URL",
    "Client",
    "ClientError",
    "Dataset",
    "FitFailed",
    "Model",
    "Prediction",
    "Refused",
    "Risk",
    "Unreachable",
]
