"""The worker's side of a label set that is made from a study's marks."""

from mitostudy import agreement
from mitostudy.core.database import transaction
from mitostudy.core.jobs import Running
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import LabelSet
from mitostudy.reading.tables import Assignment
from mitostudy.results.annotations import Annotations, stored_marks
from mitostudy.results.computing import subject_of
from mitostudy.results.references import CONSENSUS_LABEL, Recipe
from mitostudy.studies.tables import Member, Phase, Study

Points = dict[int, list[CasePoint]]


def _of_consensus(table: Annotations, phase: Phase, recipe: Recipe) -> Points:
    """A case that fewer than k raters finished is no part of it."""
    marks = table.marks(Assignment.phase_id == phase.id)
    if not marks.phases:
        return {}
    labels = tuple(phase.labels[place].name for place in recipe.labels)
    figures = agreement.consensus(marks, phase.name, agreement.Settings(recipe.radius_um, recipe.min_raters, labels))
    return {
        case_id: [CasePoint(x, y, CONSENSUS_LABEL) for x, y in figures.points[name].tolist()]
        for case_id, name in table.case_names.items()
        if name in figures.points
    }


def _of_rater(table: Annotations, phase: Phase, recipe: Recipe) -> Points:
    """A case that the rater did not finish is no part of it."""
    points: Points = {}
    for mark in stored_marks(table.db, table.study, Assignment.phase_id == phase.id, Member.code == recipe.rater):
        own = points.setdefault(mark.case_id, [])
        if mark.label in recipe.labels:
            own.append(CasePoint(mark.x, mark.y, phase.labels[mark.label].name))
    return points


def freeze(job: Running) -> None:
    with transaction(writes=False) as db:
        recipe = Recipe.model_validate(subject_of(db, job, LabelSet).recipe)
        table, phase = Annotations.of(db, db.get_one(Study, recipe.study_id)), db.get_one(Phase, recipe.phase_id)
        points = (_of_rater if recipe.rater else _of_consensus)(table, phase, recipe)
    with job.ending() as db:
        labelsets.freeze(db, subject_of(db, job, LabelSet), points)
