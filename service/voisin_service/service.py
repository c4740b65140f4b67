"""The parts of a running API process."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from voisin import warm_up
from voisin_service.operations.catalog import Catalog
from voisin_service.operations.jobs import expire_leases
from voisin_service.operations.keys import Grant, grant_for
from voisin_service.operations.recent import Recent
from voisin_service.settings import Settings
from voisin_service.storage import Store
from voisin_service.storage.tenancy import occupying
from voisin_service.workers.dispatcher import Dispatcher
from voisin_service.workers.local import LocalExecutor
from voisin_service.workers.orphans import exit_with_parent


@dataclass(frozen=True)
class Service:
    store: Store
    access: Recent[Grant]
    catalog: Catalog
    dispatcher: Dispatcher


@contextmanager
def running(settings: Settings) -> Iterator[Service]:
    """Start the parts on a migrated data folder, and stop them at the end."""
    exit_with_parent()  # with --workers, the parent is uvicorn's supervisor
    # Before the workers start, so that they load the kernels and do not compile them too.
    warm_up()
    store = Store.open(settings.data_dir)
    with (
        closing(store.database),
        occupying(settings.data_dir, if_alone=partial(expire_leases, store)),
        closing(Dispatcher(store, LocalExecutor(settings.data_dir), settings)) as dispatcher,
    ):
        access = Recent(partial(grant_for, store))
        yield Service(store, access, Catalog(store, settings.model_cache_size), dispatcher)
