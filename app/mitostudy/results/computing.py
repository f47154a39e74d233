"""The worker's side of an analysis: from one snapshot of the study to its stored report."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import delete
from sqlalchemy.orm import Session

from mitostudy import agreement
from mitostudy.agreement.report import report_body, report_files
from mitostudy.core import clock
from mitostudy.core.bulk import insert_rows
from mitostudy.core.database import Table, lock, transaction
from mitostudy.core.jobs import Running
from mitostudy.errors import InputError
from mitostudy.exchange import marks as exchange
from mitostudy.labelsets import labelsets, seen
from mitostudy.labelsets.tables import LabelSet
from mitostudy.results import analyses
from mitostudy.results.annotations import Annotations
from mitostudy.results.context import context_of
from mitostudy.results.freshness import stamp_of
from mitostudy.results.headlines import Headlines
from mitostudy.results.options import checked_labels, label_names
from mitostudy.results.tables import Analysis, Cluster, ReportFile
from mitostudy.studies.tables import Study


def subject_of[Subject: Table](db: Session, job: Running, kind: type[Subject]) -> Subject:
    subject = db.get(kind, job.subject_id)
    if subject is None:
        raise InputError("It was deleted before the work was done.")
    return subject


def _reference(table: Annotations, label_set: LabelSet) -> exchange.LabelSet:
    points = {
        table.case_names[case_id]: np.array([point[:2] for point in own], np.float64).reshape(-1, 2)
        for case_id, own in labelsets.figures_of(table.db, label_set).items()
        if case_id in table.cases
    }
    return exchange.LabelSet(label_set.name, points)


def _detector(table: Annotations, detections: LabelSet) -> agreement.Detector:
    trained_on = seen.by_detector(table.db, detections, list(table.cases.values()))
    return agreement.Detector(_reference(table, detections), {table.case_names[case_id] for case_id in trained_on})


def _about_reference(study: Study, label_set: LabelSet) -> str:
    note = f"The reference “{label_set.name}” (SHA-256 {label_set.digest}): {label_set.description}"
    if label_set.recipe.get("study_id") == study.id:
        note += " Those raters' own marks are part of it, which raises their scores against it."
    return note


def _cluster_rows(table: Annotations, marks: exchange.Marks, settings: agreement.Settings) -> Iterator[dict[str, Any]]:
    """Of each phase alone, and of each with the next."""
    positions = {phase.name: phase.position for phase in table.study.phases}
    case_ids = {name: case_id for case_id, name in table.case_names.items()}
    for phases in [*zip(marks.phases), *pairwise(marks.phases)]:
        for cluster in agreement.clusters(marks, settings, phases):
            yield {
                "earlier": positions[phases[0]],
                "later": positions[phases[-1]],
                "case_id": case_ids[cluster.case],
                "x": cluster.case_x,
                "y": cluster.case_y,
                "raters": cluster.raters,
                "votes_earlier": cluster.votes[0],
                "votes_later": cluster.votes[-1],
                "is_figure_earlier": cluster.is_figure[0],
                "is_figure_later": cluster.is_figure[-1],
                "disputed": cluster.disputed,
                "gained": cluster.gained,
                "lost": cluster.lost,
            }


def analyse(job: Running) -> None:
    with transaction(writes=False) as db:
        analysis = subject_of(db, job, Analysis)
        study, label_set = db.get_one(Study, analysis.study_id), analysis.label_set
        table = Annotations.of(db, study)
        stamp, read_at = stamp_of(db, study), clock.now()
        marks, context = table.marks(), context_of(table)
        references = [_reference(table, label_set)] if label_set else []
        detector = _detector(table, analysis.detection) if analysis.detection else None
    job.progress(0.15)
    options = analyses.options_of(analysis)
    # A label may have been renamed since the analysis was first asked for.
    labels = tuple(checked_labels(options.labels, list(label_names(study)))) if options.labels else None
    settings = agreement.Settings(options.radius_in(study), options.k_in(study), labels, options.cutoff)
    result = agreement.analyze(marks, settings, context, references, detector)
    notes = [*result.notes, _about_reference(study, label_set)] if label_set else result.notes
    result = replace(result, role="primary" if analysis.is_primary else "exploratory", notes=notes)
    job.progress(0.5)
    files = report_files(result)
    body = report_body(result, lambda name: f"{analyses.files_url(analysis)}/{name}")
    job.progress(0.85)
    clusters = [
        {"analysis_id": analysis.id, "id": number, **row}
        for number, row in enumerate(_cluster_rows(table, marks, settings), 1)
    ]

    with job.ending() as db:
        analysis = subject_of(db, job, Analysis)
        lock(db, analysis)
        for part in (ReportFile, Cluster):
            db.execute(delete(part).where(part.analysis_id == analysis.id))
        db.add_all(ReportFile(analysis_id=analysis.id, name=name, content=content) for name, content in files.items())
        if clusters:
            rows = (tuple(row.values()) for row in clusters)
            insert_rows(db.connection(), Cluster.__tablename__, list(clusters[0]), rows)
        analysis.stamp, analysis.computed_at, analysis.input_digest = stamp, read_at, result.input_digest
        analysis.headlines, analysis.body = Headlines.model_validate(result).model_dump(mode="json"), body


def failed(db: Session, analysis_id: int, reason: str) -> None:
    if analysis := db.get(Analysis, analysis_id):
        analysis.error = reason
        db.flush()
