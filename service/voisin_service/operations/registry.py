"""The stored models: references to them, their aliases, and their end."""

import re

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from voisin import Estimator
from voisin.support.errors import quote_all
from voisin_service.errors import InUse, InvalidRequest, NotFound, NotReady
from voisin_service.operations import jobs
from voisin_service.operations.resources import check_no_batch_uses, read_page
from voisin_service.schemas.jobs import UNFINISHED, Status
from voisin_service.schemas.models import Model, ModelsQuery
from voisin_service.schemas.pages import Page
from voisin_service.schemas.stored_requests import upgraded, upgraded_description
from voisin_service.storage import Store
from voisin_service.storage.records import (
    AliasRecord,
    JobRecord,
    Json,
    ModelRecord,
    NameRecord,
    PinRecord,
    StreamRecord,
)

VERSION = re.compile(r"[0-9]{1,9}")


def find(session: Session, ref: str) -> ModelRecord:
    """The model that an id, a name, `name@3` or `name@alias` means now."""
    record = session.scalar(_selection(ref).limit(1))
    if record is None:
        raise NotFound(f"There is no model {ref!r}; GET /v1/models lists them.")
    return record


def find_ready(session: Session, ref: str) -> ModelRecord:
    record = find(session, ref)
    if record.job.status != Status.READY:
        hint = f"GET /v1/models/{record.id}?wait=30 follows its fit."
        reason = record.job.error or (hint if record.job.status in UNFINISHED else "Fit it again.")
        raise NotReady(f"The model {record.label} is {record.job.status}, not ready. {reason}")
    return record


def show(record: ModelRecord) -> Model:
    return Model(
        id=record.id,
        name=record.name,
        version=record.version,
        aliases=[alias.alias for alias in record.aliases],
        status=record.job.status,
        progress=record.job.progress,
        error=record.job.error,
        fitted=record.fitted,
        risk=record.risk,
        request=upgraded(record.request),
        imported=record.dataset_id is None,
        pinned={pin.ref: pin.member_id for pin in record.pins},
        created_at=record.created_at,
        **upgraded_description(record.description),
    )


def results_of(estimator: Estimator) -> dict[str, Json]:
    """The columns of a ready model's record that its estimator fills."""
    return {
        "description": estimator.description_.model_dump(mode="json"),
        "fitted": estimator.fitted_.model_dump(mode="json"),
        "risk": estimator.risk_report().model_dump(mode="json"),
    }


def deleted(store: Store, model_ids: set[str]) -> set[str]:
    with store.database.reading() as session:
        return model_ids.difference(session.scalars(select(ModelRecord.id)))


def get_model(store: Store, ref: str) -> Model:
    with store.database.reading() as session:
        return show(find(session, ref))


def list_models(store: Store, query: ModelsQuery) -> Page[Model]:
    conditions = [ModelRecord.name == query.name] if query.name else []
    with store.database.reading() as session:
        return read_page(session, ModelRecord, query, show, *conditions)


def next_version(session: Session, name: str) -> int:
    record = session.get(NameRecord, name) or NameRecord(name=name, last_version=0)
    record.last_version += 1
    session.add(record)
    return record.last_version


def set_alias(store: Store, ref: str, alias: str) -> Model:
    with store.database.writing() as session:
        record = find_ready(session, ref)
        if record.name is None:
            raise InvalidRequest(f"{record.id} has no name, and an alias belongs to a name.")
        session.merge(AliasRecord(name=record.name, alias=alias, model_id=record.id))
        session.flush()
        session.refresh(record)
        return show(record)


def remove_alias(store: Store, ref: str, alias: str) -> None:
    with store.database.writing() as session:
        model = find(session, ref)
        record = session.get(AliasRecord, (model.name, alias)) if model.name else None
        if record is None:
            raise NotFound(f"{model.name or model.id} has no alias {alias!r}.")
        if ref != model.name and record.model_id != model.id:
            raise NotFound(f"The alias {alias!r} points at {record.model_id}, and not at {ref!r}.")
        session.delete(record)


def cancel_model(store: Store, ref: str) -> Model:
    with store.database.writing() as session:
        record = _find_exact(session, ref)
        jobs.cancel(record.job)
        return show(record)


def delete_model(store: Store, ref: str) -> None:
    with store.database.writing() as session:
        record = _find_exact(session, ref)
        _check_unused(session, record)
        session.delete(record)
    if record.file:
        store.files.delete(record.file)


def _selection(ref: str) -> Select[ModelRecord]:
    if ref.startswith("mdl_"):
        return select(ModelRecord).where(ModelRecord.id == ref)
    name, at, qualifier = ref.partition("@")
    named = select(ModelRecord).where(ModelRecord.name == name)
    if VERSION.fullmatch(qualifier):
        return named.where(ModelRecord.version == int(qualifier))
    if at:
        return named.where(ModelRecord.aliases.any(AliasRecord.alias == qualifier))
    # While no version is ready the name means the newest, so that its first fit can be followed.
    is_ready = JobRecord.status == Status.READY
    return named.join(ModelRecord.job).order_by(is_ready.desc(), ModelRecord.version.desc())


def _find_exact(session: Session, ref: str) -> ModelRecord:
    """Refuse a reference that can move, since it may not mean what the client last saw."""
    record = find(session, ref)
    if ref != record.id and not VERSION.fullmatch(ref.partition("@")[2]):
        raise InvalidRequest(
            f"{ref!r} can move from one version to another; use an id or a version, such as "
            f"'{record.name}@{record.version}'."
        )
    return record


def _check_unused(session: Session, record: ModelRecord) -> None:
    if aliases := [alias.alias for alias in record.aliases]:
        raise InUse(f"{record.label} has the alias {quote_all(aliases)}; move or remove it first.")
    pinning = select(ModelRecord).where(ModelRecord.pins.any(PinRecord.member_id == record.id))
    if users := [user.label for user in session.scalars(pinning)]:
        raise InUse(f"{record.label} is a member of {quote_all(users)}; delete those first.")
    streams = session.execute(select(StreamRecord.name, StreamRecord.pinned))
    if users := [name for name, pinned in streams if record.id in pinned.values()]:
        raise InUse(
            f"{record.label} is a member of the streams {quote_all(users)}; delete those first."
        )
    check_no_batch_uses(session, record.id)
