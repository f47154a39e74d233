"""Carrying out one run of an experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mitostudy.detection.cases import Case, Labels
from mitostudy.detection.experiment import Plan, Reference, Run, RunResult, Score
from mitostudy.detection.inference import Detector
from mitostudy.detection.model import Model
from mitostudy.detection.pixels import check_cases
from mitostudy.detection.scoring import precision_recall
from mitostudy.detection.settings import ARCHITECTURES
from mitostudy.detection.training import Report, Status, train
from mitostudy.errors import InputError


def carry_out(
    plan: Plan,
    run: Run,
    cases: Sequence[Case],
    label_sets: Mapping[str, Labels],
    study_cases: Sequence[Case] = (),
    references: Sequence[Reference] = (),
    *,
    weights_folder: Path | None = None,
    checkpoint_folder: Path | None = None,
    device: str | None = None,
    report: Report | None = None,
) -> tuple[Model, RunResult]:
    """Train, then score the split's test cases on every label set, and the study's cases on every reference."""
    split = plan.splits[run.split]
    test = [case for case in cases if case.name in split.test]
    study = _cases_of(references, study_cases)
    check_cases([*test, *study], ARCHITECTURES[run.architecture], plan.settings.mpp)
    model = train(
        cases,
        label_sets[run.label_set],
        run.architecture,
        replace(plan.settings, seed=(plan.settings.seed + run.split) % 2**31),
        split=replace(split, test=()),
        weights_folder=weights_folder,
        checkpoint_folder=checkpoint_folder,
        device=device,
        report=report,
    )
    record, detector = model.record, Detector(model, device)
    status = Status(plan.settings.patches, plan.settings.patches, record.losses, record.validation_aps)
    found = {case: detector.detect(case, progress=report and (lambda _: report(status))) for case in (*test, *study)}

    def score(among: Sequence[Case], reference: Reference, *, of_study: bool) -> Score:
        labelled = [case for case in among if case.name in reference.labels]
        curve = precision_recall((found[case], reference.labels[case.name], case.mpp) for case in labelled)
        seen = any(record.has_seen(case.name, case.patient) for case in labelled)
        return Score(reference.name, curve.ap, of_study, reference.min_raters, seen)

    scores = [score(test, Reference(name, label_sets[name]), of_study=False) for name in plan.label_sets]
    scores += [score(study, reference, of_study=True) for reference in references]
    return model, RunResult(run, tuple(scores))


def _cases_of(references: Sequence[Reference], study_cases: Sequence[Case]) -> list[Case]:
    wanted = {name for reference in references for name in reference.labels}
    if missing := sorted(wanted - {case.name for case in study_cases}):
        raise InputError(f"The study has marks in case {missing[0]}, but no image of it.")
    return [case for case in study_cases if case.name in wanted]
