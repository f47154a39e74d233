"""Asking for a model's training, taking one in from a file, and deleting it. The worker trains, in `work`."""

import shutil
from dataclasses import asdict
from typing import BinaryIO, Literal

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, files
from mitostudy.core.database import lock, transaction
from mitostudy.core.errors import Conflict, found
from mitostudy.core.inputs import Id, Name, Output
from mitostudy.core.jobs import UNFINISHED, Job
from mitostudy.detection.record import Measurement, Record, read_record
from mitostudy.detection.settings import ARCHITECTURES, Architecture, find_architecture
from mitostudy.detection.splits import split_cases
from mitostudy.detectors import attempts, material
from mitostudy.detectors.recipes import Recipe
from mitostudy.detectors.tables import Detection, Model, new_key
from mitostudy.errors import InputError
from mitostudy.labelsets import seen
from mitostudy.labelsets.seen import Reason
from mitostudy.slides import store
from mitostudy.slides.tables import Case


class NewModel(Recipe):
    name: Name
    label_set_id: Id
    architecture: Name = Field("fcos-resnet18", description=f"One of: {', '.join(ARCHITECTURES)}.")
    start_from_id: Id | None = Field(None, description="A model of the same architecture, in place of ImageNet.")


class Curves(Output):
    patches: int = Field(0, description="Trained on so far.")
    losses: tuple[Measurement, ...] = ()
    validation_aps: tuple[Measurement, ...] = ()


class SplitCase(Output):
    case_id: int
    name: str
    part: Literal["training", "validation", "test"]
    seen: Reason | None = Field(
        description="Of a validation or test case: why its score flatters the model, if it does."
    )


def readable_models(person: Person) -> Select[Model]:
    return select(Model).where(Model.owner_id == person.id)


def trained_models(person: Person) -> Select[Model]:
    return readable_models(person).where(Model.threshold.is_not(None)).order_by(Model.id.desc())


def get(db: Session, person: Person, model_id: int) -> Model:
    return found(db.scalar(readable_models(person).where(Model.id == model_id)), "model")


def get_trained(db: Session, person: Person, model_id: int) -> Model:
    model = get(db, person, model_id)
    if not model.is_done:
        raise Conflict(f"“{model.name}” has not finished its training.")
    return model


def record_of(model: Model) -> Record | None:
    return Record.from_data(model.record) if model.record else None


def curves_of(model: Model) -> Curves:
    return Curves.model_validate(model.curves or {})


def split_of(db: Session, person: Person, record: Record) -> list[SplitCase]:
    """Those of its cases that this person can open."""
    parts = {key: part for part, keys in asdict(record.split).items() for key in keys}
    visible = set(db.scalars(material.visible_cases(person).with_only_columns(Case.id)))
    cases = {key: case for key, case in seen.cases_by_key(db, parts).items() if case.id in visible}
    reasons = dict[int, Reason]()
    for held_out, known in ((record.split.validation, record.learnt_from), (record.split.test, record.seen)):
        here = [cases[key] for key in held_out if key in cases]
        reasons |= seen.seen_among(db, material.with_bundled_cases(db, person, known), here, person.id)
    return [
        SplitCase(case_id=case.id, name=case.name, part=parts[key], seen=reasons.get(case.id))
        for key, case in cases.items()
    ]


def _starting_point(db: Session, owner: Person, model_id: int, kind: Architecture) -> Model:
    earlier = get_trained(db, owner, model_id)
    lock(db, earlier)
    if earlier.kind != kind:
        raise InputError(
            f"“{earlier.name}” is {earlier.kind.title}, so {kind.title} cannot start from it.", "start_from_id"
        )
    return earlier


def train(db: Session, owner: Person, new: NewModel) -> Model:
    kind, settings = find_architecture(new.architecture), new.training_settings()
    label_set, cases = material.to_train_on(db, owner, new.label_set_id, "label_set_id")
    earlier = _starting_point(db, owner, new.start_from_id, kind) if new.start_from_id else None
    material.check_cases(cases, [kind], "label_set_id")
    labels = material.labels_of(db, label_set)
    patients = material.patients_of(db, cases, labels)
    try:
        split_cases(patients, labels, seed=settings.seed)
    except InputError as error:
        raise InputError(error.message, "label_set_id") from None
    start = f"the model “{earlier.name}”" if earlier else "ImageNet weights"
    model = Model(
        owner_id=owner.id,
        name=new.name,
        description=f"From {start}, on the label set “{label_set.name}”.",
        architecture=kind.name,
        settings=asdict(settings),
        label_set_id=label_set.id,
        start_from_id=new.start_from_id,
        patients=patients,
    )
    attempts.add_named(db, model, "a model")
    attempts.start(db, model)
    _audit(db, owner, "training started", model)
    return model


def finish(model: Model, record: Record) -> None:
    """Its file is in place."""
    model.record, model.threshold, model.validation_ap = record.to_data(), record.threshold, record.validation.ap
    patches = max((point.patches for point in record.losses), default=record.patches)
    model.curves = Curves(patches=patches, losses=record.losses, validation_aps=record.validation_aps).model_dump()
    model.start_from_id = None


def upload(owner: Person, name: str, content: BinaryIO) -> Model:
    """The file is copied before the transaction begins, so that no other writer waits for it."""
    model = Model(owner_id=owner.id, name=name, description="Uploaded.", key=new_key(), job=None)
    model.folder.mkdir()
    try:
        with model.file.open("xb") as file:
            shutil.copyfileobj(content, file)
        files.make_durable(model.folder)
        try:
            record = read_record(model.file)
        except InputError as error:
            raise InputError(error.message, "file") from None
        model.architecture, model.settings = record.architecture, asdict(record.settings)
        finish(model, record)
    except BaseException:
        store.remove(model.folder)
        raise
    with transaction() as db:
        store.after_rollback(db, lambda: store.remove(model.folder))
        attempts.add_named(db, model, "a model")
        _audit(db, owner, "model uploaded", model)
    return model


def download(db: Session, owner: Person, model_id: int) -> Model:
    model = get_trained(db, owner, model_id)
    _audit(db, owner, "model downloaded", model)
    return model


def cancel(db: Session, owner: Person, model: Model) -> None:
    """Its last checkpoint stays."""
    attempts.lock_working(db, model)
    attempts.stop(db, model)
    _audit(db, owner, "training cancelled", model)


def resume(db: Session, owner: Person, model: Model) -> None:
    attempts.lock_stopped(db, model)
    attempts.start(db, model)
    _audit(db, owner, "training resumed", model)


def delete(db: Session, owner: Person, model: Model) -> None:
    """The detections that it made stay."""
    lock(db, model)
    if later := db.scalar(select(Model.name).where(Model.start_from_id == model.id).limit(1)):
        raise Conflict(f"The training of “{later}” starts from this model. Let that finish, or delete it first.")
    if db.scalar(select(Detection.id).join(Job).where(Detection.model_id == model.id, Job.state.in_(UNFINISHED))):
        raise Conflict("This model is being run on cases. Let that finish, or cancel it first.")
    attempts.stop(db, model)
    _audit(db, owner, "model deleted", model)
    store.discard(db, model.folder)
    db.delete(model)


def _audit(db: Session, owner: Person, action: str, model: Model) -> None:
    audit.record(db, owner.id, action, f"Model {model.id}, {model.name}")
