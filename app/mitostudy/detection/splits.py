"""Dividing cases into training, validation and test, so that no patient is in two of them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from mitostudy.detection.cases import Labels
from mitostudy.errors import InputError

Patients = Mapping[str, str | None]
"""Each case's patient, where known, by the case's name."""

SHARE = 0.15  # of the cases, for validation and again for the test


@dataclass(frozen=True)
class Split:
    training: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...] = ()


def same_patient_key(patient: str) -> str:
    """Spellings that differ in letter case or spaces alone are one patient."""
    return "".join(patient.casefold().split())


def patients_by_slide(patients: Patients, slides: Mapping[str, Hashable], *label_sets: Labels) -> Patients:
    """A case without a patient gets that of the other cases of its slide, or a stand-in that they share.

    With figures on fewer than three slides, the three parts could not be filled that way, and nothing is changed.
    """
    on_slide: dict[Hashable, list[str]] = defaultdict(list)
    for case in sorted(patients):
        on_slide[slides[case]].append(case)
    if sum(_has_figures(cases, label_sets) for cases in on_slide.values()) < 3:
        return patients
    filled = dict(patients)
    for cases in on_slide.values():
        if len(cases) > 1:
            shared = next(filter(None, map(patients.get, cases)), f"the patient of {cases[0]}")
            filled |= {case: shared for case in cases if not patients[case]}
    return filled


def _has_figures(cases: list[str], label_sets: tuple[Labels, ...]) -> bool:
    return all(any(len(labels[case]) for case in cases) for labels in label_sets)


def split_cases(patients: Patients, *label_sets: Labels, seed: int = 0, test_share: float = SHARE) -> Split:
    """A random split of the cases that every label set covers: by patient, else by case.

    Each part gets figures, since AP is undefined without them. There is no test part if too few patients have any.
    """
    if not 0 <= test_share <= 0.5:
        raise InputError(f"The test share is {test_share:g}. It must be from 0 to 0.5.", "test_share")
    by_patient: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for case, patient in sorted(patients.items()):
        if all(case in labels for labels in label_sets):
            by_patient[(True, same_patient_key(patient)) if patient else (False, case)].append(case)
    groups = list(by_patient.values())
    groups = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
    positive = [group for group in groups if _has_figures(group, label_sets)]
    if len(positive) < 2:
        raise InputError(
            "Training needs mitotic figures in two patients at least (or in two cases, where patients are not given): "
            f"one to learn from and one to validate on. Here they are in {len(positive)}."
        )

    count = sum(map(len, groups))
    shares = [SHARE, test_share] if test_share and len(positive) > 2 else [SHARE]
    # Each part starts with one patient who has figures. Those with very many cases belong in training.
    largest = max(positive, key=len)
    others = sorted((group for group in positive if group != largest), key=lambda group: len(group) > SHARE * count)
    first = [largest, *others[: len(shares)]]
    training, *held_out = map(list, first)
    for group in groups:
        if group not in first:
            has_room = (part for part, share in zip(held_out, shares, strict=True) if _fits(group, part, share * count))
            next(has_room, training).extend(group)
    return Split(*(tuple(sorted(part)) for part in (training, *held_out)))


def _fits(group: list[str], part: list[str], wanted: float) -> bool:
    return len(part) + len(group) / 2 < wanted


def check_split(split: Split, patients: Patients, labels: Labels) -> None:
    """For a split that a person made."""
    parts: dict[tuple[str, str], str] = {}
    for part, cases in (("training", split.training), ("validation", split.validation), ("test", split.test)):
        for case in cases:
            if case not in patients or case not in labels:
                raise InputError(
                    f"Case {case} is in the split, but has no {'labels' if case in patients else 'image'}."
                )
            patient = patients[case]
            key = ("Patient", same_patient_key(patient)) if patient else ("Case", case)
            if parts.setdefault(key, part) != part:
                raise InputError(f"{key[0]} {patient or case} is in both the {parts[key]} and the {part} cases.")
        if part != "test" and not any(len(labels[case]) for case in cases):
            raise InputError(f"The {part} cases have no mitotic figure.")
