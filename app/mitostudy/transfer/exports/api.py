"""REST: every export. Each is a GET that streams a file."""

from typing import Annotated, Any

from fastapi import Query, Response
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Me, api_router
from mitostudy.core.inputs import Id
from mitostudy.exchange.formats import WRITABLE
from mitostudy.labelsets.labelsets import get_frozen
from mitostudy.studies.access import organised_study
from mitostudy.transfer.exports import archive, bundle, label_sets, marks, records
from mitostudy.transfer.exports.choices import (
    BundleAsked,
    ConsensusAsked,
    MarksAsked,
    PointsAsked,
    TableAsked,
    VerdictsAsked,
)
from mitostudy.transfer.exports.download import Export, send
from mitostudy.transfer.exports.raters import RatersMarks

api = api_router("Exports")


def _giving(*media_types: str) -> dict[str, Any]:
    content: dict[str, Any] = {media_type.partition(";")[0]: {} for media_type in media_types}
    responses = {200: {"description": "The file", "content": content}, 204: {"description": "With `dry_run`"}}
    return {"response_class": Response, "responses": responses}


_MARKS = _giving(*(format.media_type for format in WRITABLE.values()), archive.MEDIA_TYPE)
_TABLE = _giving(*(WRITABLE[name].media_type for name in ("csv", "xlsx", "json")))


@api.get("/studies/{study_id}/annotations", **_MARKS)
def export_annotations(me: Me, study_id: Id, asked: Annotated[MarksAsked, Query()]) -> Response:
    """The raters' marks. As CSV or xlsx, `mitostudy analyze` takes them and gives the study's own figures.

    A finished read with no marks is a row with empty x and y. Any other read, and an excluded case, has no row.
    """
    return send(
        me, asked, lambda db: marks.export(RatersMarks(db, organised_study(db, me, study_id), asked).source(), asked)
    )


@api.get("/studies/{study_id}/consensus", **_MARKS)
def export_consensus(me: Me, study_id: Id, asked: Annotated[ConsensusAsked, Query()]) -> Response:
    """Each phase's consensus of the finished reads. `rater` and `label` say whose marks, and which, have a vote."""

    def prepare(db: Session) -> Export:
        study = organised_study(db, me, study_id)
        from mitostudy.transfer.exports import consensus

        return marks.export(consensus.source(db, study, asked), asked)

    return send(me, asked, prepare)


@api.get("/studies/{study_id}/reads", **_TABLE)
def export_reads(me: Me, study_id: Id, asked: Annotated[TableAsked, Query()]) -> Response:
    """A row for each read in any state, with its time, its coverage of both stains and the rater's screen."""
    return send(me, asked, lambda db: records.reads(db, organised_study(db, me, study_id), asked))


@api.get("/studies/{study_id}/events", **_TABLE)
def export_event_log(me: Me, study_id: Id, asked: Annotated[TableAsked, Query()]) -> Response:
    """Every mark that was added, relabelled or removed. A `late` change came after its read had closed."""
    return send(me, asked, lambda db: records.events(db, organised_study(db, me, study_id), asked))


@api.get("/studies/{study_id}/aliases", **_TABLE)
def export_alias_key(me: Me, study_id: Id, asked: Annotated[TableAsked, Query()]) -> Response:
    """Which case each rater saw under which name. It undoes the blinding, so keep it from the raters."""
    return send(me, asked, lambda db: records.aliases(db, organised_study(db, me, study_id), asked))


@api.get("/studies/{study_id}/verdicts", **_TABLE)
def export_verdicts(me: Me, study_id: Id, asked: Annotated[VerdictsAsked, Query()]) -> Response:
    """Each rater's verdict on each candidate of a review."""
    return send(me, asked, lambda db: records.verdicts(db, organised_study(db, me, study_id), asked))


@api.get("/label-sets/{label_set_id}/annotations", **_MARKS)
def export_label_set(me: Me, label_set_id: Id, asked: Annotated[PointsAsked, Query()]) -> Response:
    """The points of a label set, or a model's detections, which have their label set's id."""
    return send(
        me, asked, lambda db: marks.export(label_sets.source(db, get_frozen(db, me, label_set_id), asked), asked)
    )


@api.get("/label-sets/{label_set_id}/bundle", **_giving(archive.MEDIA_TYPE))
def export_bundle(me: Me, label_set_id: Id, asked: Annotated[BundleAsked, Query()]) -> Response:
    """The label set with its images as tiled TIFFs, under codes. `mitostudy train` takes the zip as it is."""
    return send(me, asked, lambda db: bundle.export(db, me, get_frozen(db, me, label_set_id), asked))
