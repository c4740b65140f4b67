"""Ready models, held in memory so that a prediction needs neither the database nor a file."""

import threading
from dataclasses import dataclass

from cachetools import LRUCache, cached

import voisin
from voisin.reading import Expected
from voisin_service.errors import DamagedFile
from voisin_service.operations import datasets, registry
from voisin_service.operations.costs import Costs
from voisin_service.operations.inputs import expected_inputs
from voisin_service.operations.origins import origin_of
from voisin_service.operations.recent import Recent
from voisin_service.operations.resources import unless_deleted
from voisin_service.schemas.datasets import Dataset
from voisin_service.schemas.models import FitRequest
from voisin_service.storage import Store


@dataclass(frozen=True)
class ServedModel:
    """A fitted estimator, with what is needed to read the rows sent to it."""

    id: str
    estimator: voisin.Estimator
    request: FitRequest
    dataset: Dataset
    expected: Expected
    name: str | None
    version: int | None
    imported: bool
    costs: Costs
    nbytes: int


class Catalog:
    """Models never change, so they are kept by id, the least recently used giving way."""

    def __init__(self, store: Store, budget: int) -> None:
        self._store = store
        self._ids = Recent(self._resolve)
        store.database.on_write(self._ids.forget)
        # A model above the budget is kept alone, which beats loading it for each request.
        self._models: LRUCache[str, ServedModel] = LRUCache(
            budget, getsizeof=lambda model: min(model.nbytes, budget)
        )
        self._guard = threading.Condition()
        self._load_once = cached(self._models, key=str, condition=self._guard)(self._load)

    def peek(self, ref: str) -> ServedModel | None:
        """The model, if it is at hand. Never blocks, so the event loop may call it."""
        model_id = self._ids.peek(ref)
        with self._guard:
            return self._models.get(model_id) if model_id else None

    def get(self, ref: str) -> ServedModel:
        return self._load_once(self._ids.get(ref))

    def forget_references(self) -> None:
        self._ids.forget()

    def _resolve(self, ref: str) -> str:
        with self._store.database.reading() as session:
            return registry.find_ready(session, ref).id

    def _drop_deleted(self) -> None:
        """Any process may delete a model, so each looks for itself before its cache grows."""
        with self._guard:
            held = set(self._models)
        for model_id in registry.deleted(self._store, held) if held else ():
            with self._guard:
                self._models.pop(model_id, None)

    def _load(self, model_id: str) -> ServedModel:
        self._drop_deleted()
        model = registry.get_model(self._store, model_id)
        estimator = load_estimator(self._store, model_id)
        if model.imported:
            dataset = origin_of(estimator).dataset
        else:
            dataset = datasets.get_dataset(self._store, model.request.dataset)
        return ServedModel(
            id=model_id,
            estimator=estimator,
            request=model.request,
            dataset=dataset,
            expected=expected_inputs(model, dataset),
            name=model.name,
            version=model.version,
            imported=model.imported,
            costs=Costs.of(estimator),
            nbytes=estimator.nbytes,
        )


def load_estimator(store: Store, model_id: str) -> voisin.Estimator:
    with store.database.reading() as session:
        file = registry.find_ready(session, model_id).file
    assert file is not None
    with unless_deleted(store, registry.find, model_id):
        data = store.files.read(file)
    try:
        return voisin.loads(data)
    except voisin.Refusal as error:
        raise DamagedFile(f"The stored file {file} is damaged: {error}") from error
