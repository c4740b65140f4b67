"""A small client of a running service. It imports the library only to send a data frame."""

from voisin_service.client.answers import (
    Batch,
    Dataset,
    MeasuredRisk,
    Model,
    Prediction,
    Risk,
    RiskReport,
)
from voisin_service.client.client import Client
from voisin_service.client.connection import DEFAULT_URL
from voisin_service.client.errors import BatchFailed, ClientError, FitFailed, Refused, Unreachable
from voisin_service.client.streams import Stream, StreamPrediction

__all__ = [
    "DEFAULT_URL",
    "Batch",
    "BatchFailed",
    "Client",
    "ClientError",
    "Dataset",
    "FitFailed",
    "MeasuredRisk",
    "Model",
    "Prediction",
    "Refused",
    "Risk",
    "RiskReport",
    "Stream",
    "StreamPrediction",
    "Unreachable",
]
