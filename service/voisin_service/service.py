"""The parts of a running API process."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from voisin import warm_up
from voisin.support.threads import N_THREADS
from voisin_service.budget import Budget
from voisin_service.operations.catalog import Catalog
from voisin_service.operations.jobs import expire_leases
from voisin_service.operations.keys import Grant, grant_for
from voisin_service.operations.recent import Recent
from voisin_service.operations.streams import OpenStreams
from voisin_service.operations.sweeping import sweep
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.storage.tenancy import occupying
from voisin_service.workers.children import exit_with_parent
from voisin_service.workers.dispatcher import Dispatcher
from voisin_service.workers.executor import Executor
from voisin_service.workers.local import LocalExecutor
from voisin_service.workers.parser import Parser
from voisin_service.workers.shutdown import Shutdown
from voisin_service.workers.sweeper import sweeping


@dataclass(frozen=True)
class Service:
    settings: ServiceSettings
    store: Store
    access: Recent[Grant]
    catalog: Catalog
    dispatcher: Dispatcher
    shutdown: Shutdown
    memory: Budget
    turns: Budget
    parser: Parser
    streams: OpenStreams


@contextmanager
def running(settings: ServiceSettings) -> Iterator[Service]:
    """Start the parts on a migrated store, and stop them at the end."""
    exit_with_parent()  # with --workers, the parent is uvicorn's supervisor
    # Before the workers start, so that they load the kernels and do not compile them too.
    warm_up()
    store = Store.of(settings)
    with closing(store.database), ExitStack() as parts:
        if settings.is_one_machine:
            parts.enter_context(occupying(settings.data_dir, if_alone=partial(_recover, store)))
        parts.enter_context(sweeping(store))
        dispatcher = Dispatcher(store, _executor(store, settings), settings)
        parts.callback(dispatcher.close)
        access = Recent(partial(grant_for, store))
        catalog = Catalog(store, settings.cache_bytes)
        streams = parts.enter_context(closing(OpenStreams(store, catalog)))
        memory, turns = Budget(settings.request_bytes), Budget(N_THREADS)
        yield Service(
            settings,
            store,
            access,
            catalog,
            dispatcher,
            Shutdown(),
            memory,
            turns,
            Parser(),
            streams,
        )


def _recover(store: Store) -> None:
    """With no other process at work, whatever is unfinished was left by one that died."""
    sweep(store, grace=timedelta(0))
    expire_leases(store)


def _executor(store: Store, settings: ServiceSettings) -> Executor:
    if settings.dask_address is None:
        return LocalExecutor(store, settings)
    from voisin_service.workers.cluster import DaskExecutor  # Dask is an extra

    return DaskExecutor(settings)
