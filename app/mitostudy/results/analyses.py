"""Asking for analyses, and finding them. The worker computes them, in `computing`."""

from dataclasses import dataclass, field

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, undefer

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, jobs
from mitostudy.core.database import lock, transaction
from mitostudy.core.errors import Conflict, found
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet, Origin
from mitostudy.results import references
from mitostudy.results.freshness import Stamp, stamp_of
from mitostudy.results.options import Options, differences, in_words
from mitostudy.results.tables import PRIMARY, Analysis, ReportFile
from mitostudy.studies.tables import Study

ANALYSE = "analyse"
MOST_ANALYSES = 50


def of_study(study: Study) -> Select[Analysis]:
    return select(Analysis).where(Analysis.study_id == study.id)


def get(db: Session, study: Study, analysis_id: int) -> Analysis:
    return found(db.scalar(of_study(study).where(Analysis.id == analysis_id)), "analysis")


def primary_of(study: Study) -> Select[Analysis]:
    return of_study(study).where(Analysis.options == PRIMARY)


def options_of(analysis: Analysis) -> Options:
    return Options.model_validate_json(analysis.options)


def name_of(analysis: Analysis) -> str:
    options = options_of(analysis)
    words = in_words(options)
    if options.cutoff:
        words.append(f"cut-off {options.cutoff:g}")
    if analysis.label_set:
        words.append(f"against “{analysis.label_set.name}”")
    if analysis.detection:
        words.append(f"with “{analysis.detection.name}”")
    return "; ".join(words) or "the protocol's settings"


def files_url(analysis: Analysis) -> str:
    return f"/api/v1/studies/{analysis.study_id}/analyses/{analysis.id}/files"


def file_names(db: Session, analysis: Analysis) -> list[str]:
    return sorted(db.scalars(select(ReportFile.name).where(ReportFile.analysis_id == analysis.id)))


def file_content(db: Session, analysis: Analysis, name: str) -> bytes:
    return found(db.get(ReportFile, (analysis.id, name)), "file").content


def _check_reference(db: Session, study: Study, actor: Person, label_set_id: int, field: str) -> LabelSet:
    label_set = labelsets.get_frozen(db, actor, label_set_id)
    lock(db, label_set)
    if label_set not in db.scalars(references.usable_in(study, actor)).all():
        raise InputError(f"“{label_set.name}” has none of this study's cases.", field)
    return label_set


def request(db: Session, study: Study, actor: Person | None = None, options: Options | None = None) -> Analysis:
    """The analysis with these options, by default the primary one. It is queued unless it is current or under way."""
    lock(db, study)
    options = differences(options or Options(), study)
    if options.label_set_id:
        _check_reference(db, study, found(actor, "label set"), options.label_set_id, "label_set_id")
    if options.detection_id:
        detections = _check_reference(db, study, found(actor, "detection"), options.detection_id, "detection_id")
        if detections.origin is not Origin.DETECTOR:
            raise InputError(f"“{detections.name}” was not made by a model.", "detection_id")
    key = options.model_dump_json(exclude_none=True)
    present = {analysis.options: analysis for analysis in db.scalars(of_study(study))}
    analysis = present.get(key) or Analysis(
        study_id=study.id, options=key, label_set_id=options.label_set_id, detection_id=options.detection_id
    )
    if key not in present and not analysis.is_primary and len(present) >= MOST_ANALYSES:
        raise Conflict(f"A study keeps at most {MOST_ANALYSES} analyses. Delete an exploratory one first.")
    db.add(analysis)
    db.flush()
    update(db, study, actor, analysis)
    return analysis


def update(db: Session, study: Study, actor: Person | None, analysis: Analysis) -> None:
    """Work that is under way is left to finish: in a busy study, starting again each time would never end."""
    lock(db, study)
    db.refresh(analysis)
    stamp = stamp_of(db, study)
    if analysis.is_working or analysis.stamp == stamp:
        return
    analysis.job, analysis.asked_stamp, analysis.error = jobs.enqueue(db, ANALYSE, analysis.id), stamp, None
    audit.record(db, actor.id if actor else None, "analysis started", name_of(analysis), study_id=study.id)


def cancel(db: Session, actor: Person, analysis: Analysis) -> None:
    if not analysis.is_working:
        raise Conflict("This analysis is not being computed.")
    jobs.cancel(db, ANALYSE, analysis.id)
    audit.record(db, actor.id, "analysis cancelled", name_of(analysis), study_id=analysis.study_id)


def delete(db: Session, study: Study, actor: Person, analysis: Analysis) -> None:
    if analysis.is_primary:
        raise Conflict("The primary analysis cannot be deleted.")
    lock(db, study)
    audit.record(db, actor.id, "analysis deleted", name_of(analysis), study_id=study.id)
    db.delete(analysis)
    db.flush()
    jobs.cancel(db, ANALYSE, analysis.id)


@dataclass
class Awaited:
    """One person's wait for the primary analysis of a study that they may see. Between looks it holds nothing."""

    study_id: int
    actor: Person | None
    # A result is current if it is of the study as it stood at some moment since the wait began.
    stamps: list[Stamp] = field(default_factory=list)

    def look(self) -> Analysis | None:
        """The analysis if it is current. Otherwise it is set going."""
        with transaction(writes=False) as db:
            study = found(db.get(Study, self.study_id), "study")
            analysis = db.scalar(primary_of(study).options(undefer(Analysis.headlines)))
            if analysis and analysis.is_working and self.stamps:
                return None
            self.stamps.append(stamp_of(db, study))
        if analysis and analysis.stamp in self.stamps:
            return analysis
        if analysis and analysis.error and analysis.asked_stamp in self.stamps:
            raise Conflict(f"The analysis failed. {analysis.error}", code="analysis_failed")
        with transaction() as db:
            request(db, found(db.get(Study, self.study_id), "study"), self.actor)
        return None
