"""Proposes cases from the names of the slides that no case uses yet. The organiser confirms them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mitostudy.slides.names import natural, read_name, without_extension
from mitostudy.slides.tables import Case, Slide, SlideState


@dataclass(frozen=True)
class NewPair:
    name: str
    he: Slide
    phh3: Slide | None
    # False where the name leaves open whether this is an H&E, while other names say their stain.
    is_likely: bool


@dataclass(frozen=True)
class Proposal:
    pairs: list[NewPair]
    # PHH3 slides for cases that have none yet.
    attachments: list[tuple[Case, Slide]]
    # PHH3 slides whose H&E was not found, or was found twice.
    left_over: list[Slide]


def match(he_names: dict[int, str], phh3_names: dict[int, str]) -> dict[int, int]:
    """Pair ids whose names differ in the stain alone: first with their folders, then without. Doubt pairs nothing."""
    parts = {key: read_name(name).parts for key, name in (he_names | phh3_names).items()}
    pairs: dict[int, int] = {}
    for start in (0, -1):
        groups: dict[tuple[str, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for key in parts.keys() - pairs.keys() - set(pairs.values()):
            groups[natural(" ".join(parts[key][start:]))][key in phh3_names].append(key)
        pairs |= {he[0]: phh3[0] for he, phh3 in groups.values() if len(he) == len(phh3) == 1}
    return pairs


def case_names(slides: list[Slide], taken: Iterable[str]) -> list[str]:
    """The file's name without the stain; with its folders where that is needed to tell cases apart."""
    parts = [read_name(slide.name).parts or (without_extension(slide.name),) for slide in slides]
    endings = Counter(part[-1] for part in parts)
    used, names = set(taken), []
    for part in parts:
        name = wanted = " ".join(" ".join(part[-1:] if endings[part[-1]] == 1 else part[-2:]).split())[:190]
        number = 1
        while name in used:
            name = f"{wanted} ({(number := number + 1)})"
        used.add(name)
        names.append(name)
    return names


def propose(own_slides: Iterable[Slide], own_cases: Iterable[Case]) -> Proposal:
    """From all that one person has."""
    slides = {slide.id: slide for slide in own_slides if slide.state is not SlideState.FAILED}
    cases = sorted(own_cases, key=lambda case: case.id)
    used = {case.he_slide_id for case in cases} | {case.phh3_slide_id for case in cases}
    # A file that was added twice counts once, and as used if either is.
    in_order = sorted(slides.values(), key=lambda slide: (slide.id in used, -slide.id))
    distinct = {(slide.name, slide.fingerprint or slide.id): slide for slide in in_order}.values()
    unused = sorted((slide for slide in distinct if slide.id not in used), key=lambda slide: natural(slide.name))
    stains = {slide.id: read_name(slide.name).stain for slide in unused}
    new = [slide for slide in unused if stains[slide.id] != "phh3"]
    phh3 = [slide for slide in unused if stains[slide.id] == "phh3"]
    lacking = [case for case in cases if case.phh3_slide_id is None and case.he_slide_id in slides]

    he = [*new, *(slides[case.he_slide_id] for case in lacking)]
    matched = match({slide.id: slide.name for slide in he}, {slide.id: slide.name for slide in phh3})
    partners = {he_id: slides[phh3_id] for he_id, phh3_id in matched.items()}
    placed, none_says = set(matched.values()), not any(stains.values())
    return Proposal(
        pairs=[
            NewPair(name, slide, partners.get(slide.id), none_says or slide.id in partners or bool(stains[slide.id]))
            for name, slide in zip(case_names(new, (case.name for case in cases)), new, strict=True)
        ],
        attachments=[(case, partners[case.he_slide_id]) for case in lacking if case.he_slide_id in partners],
        left_over=[slide for slide in phh3 if slide.id not in placed],
    )
