"""What the files' people, phases and classes become here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mitostudy.slides.names import folded
from mitostudy.studies.templates import TEMPLATES
from mitostudy.transfer.imports.choices import Choices, Kind, PersonChoice, PhaseChoice
from mitostudy.transfer.imports.contents import Class, Index
from mitostudy.transfer.imports.plan import ClassOut, PhaseOut, RenamedOut

FIGURE = "Mitotic figure"
FIRST_PHASE = "Phase 1"
_LONGEST = 200
_COUNTS = {folded(label.name): label.counts for phase in TEMPLATES["paper"].protocol.phases for label in phase.labels}
_ASSISTED = next(phase for phase in TEMPLATES["paper"].protocol.phases if phase.phh3)
_NAMES_WITH_PHH3 = {folded(_ASSISTED.name), *(folded(label.name) for label in _ASSISTED.labels)}


@dataclass(frozen=True)
class Present:
    """What the study that is being added to has already."""

    raters: Mapping[str, str]
    """Each one's name, by their folded name and by their folded code."""
    phases: Mapping[str, Mapping[str, bool]]
    """Whether each label counts."""
    with_phh3: set[str]
    """The phases that were read with it."""
    reads: set[tuple[str, str, int]]
    """The finished ones: phase, rater and case id."""
    case_ids: set[int]


def _decided(name: str, choice: PersonChoice | PhaseChoice | None, proposal: str | None, problem: str) -> RenamedOut:
    if choice and (choice.to or choice.leave_out):
        return RenamedOut(name=name, to=choice.to or name, leave_out=choice.leave_out)
    if proposal is not None and len(proposal) > _LONGEST:
        proposal, problem = None, "Give it a shorter name."
    return RenamedOut(
        name=name, to=name if proposal is None else proposal, problem=problem if proposal is None else None
    )


def _in_one_spelling(entries: Sequence[RenamedOut], spellings: Mapping[str, str]) -> None:
    spellings = dict(spellings)
    for entry in entries:
        entry.to = spellings.setdefault(folded(entry.to), entry.to)


def _by_folded(names: Iterable[str]) -> dict[str, str]:
    return {folded(name): name for name in names}


def people_of(index: Index, choices: Choices, present: Present | None) -> list[RenamedOut]:
    chosen, people = {one.name: one for one in choices.people}, []
    for person in index.people:
        problem = "The file does not say who made its marks."
        proposal = person.name if person.is_named else choices.unnamed_rater
        if proposal is None and choices.kind is not Kind.STUDY:
            proposal = ""
        elif present and person.is_named and folded(person.name) not in present.raters:
            proposal, problem = None, "The study has no rater of this name. Choose one, or name a new rater."
        people.append(_decided(person.name, chosen.get(person.name), proposal, problem))
    _in_one_spelling(people, present.raters if present else {})
    return people


def phases_of(index: Index, choices: Choices, present: Present | None) -> list[PhaseOut]:
    chosen, phases = {one.name: one for one in choices.phases}, []
    for phase in index.phases:
        proposal: str | None = phase.name
        if not phase.name and choices.kind is Kind.STUDY:
            proposal = None if present or len(index.phases) > 1 else FIRST_PHASE
        decided = _decided(phase.name, chosen.get(phase.name), proposal, "Name the phase that these marks are of.")
        phases.append(PhaseOut(**dict(decided)))
    _in_one_spelling(phases, _by_folded(present.phases) if present else {})
    return phases


def settle_stains(
    phases: Sequence[PhaseOut], choices: Choices, present: Present | None, classes: Mapping[str, Sequence[ClassOut]]
) -> None:
    """Which were read with PHH3: as the study has it, or as chosen, or where the paper's names show it."""
    stated = {one.name: one.phh3 for one in choices.phases if one.phh3 is not None}
    known = {phase.to: stated[phase.name] for phase in phases if phase.name in stated and not phase.leave_out}
    known |= {name: name in present.with_phh3 for name in present.phases} if present else {}
    for phase in phases:
        names = map(folded, (phase.to, *(one.to for one in classes.get(phase.to, ()))))
        phase.phh3 = known.get(phase.to, not _NAMES_WITH_PHH3.isdisjoint(names))


def _counts(one: Class, index: Index, choices: Choices, present: Present | None) -> bool | None:
    """As the file says, or else as a label of its name does. Of several other classes, any could be a look-alike."""
    if one.counts is not None:
        return one.counts
    known = defaultdict(set)
    for labels in present.phases.values() if present else ():
        for name, counts in labels.items():
            known[folded(name)].add(counts)
    if len(in_study := known[folded(one.label)]) == 1:
        return in_study.pop()
    is_plain = all(other is one or other.counts is False for other in index.classes) or choices.kind is Kind.CANDIDATES
    return _COUNTS.get(folded(one.label), True if is_plain else None)


def classes_of(index: Index, choices: Choices, present: Present | None) -> list[ClassOut]:
    chosen, classes = {one.name: one for one in choices.classes}, []
    for one in index.classes:
        # In a study, a label may count in one phase and not in another.
        label = (one.label if choices.kind is Kind.STUDY else one.name.strip()) or FIGURE
        entry = ClassOut(name=one.name, to=label[:_LONGEST], counts=_counts(one, index, choices, present))
        if choice := chosen.get(one.name):
            entry.to, entry.leave_out = choice.to or entry.to, choice.leave_out
            entry.counts = entry.counts if choice.counts is None else choice.counts
        if entry.counts is None and not entry.leave_out:
            entry.problem = "Are these mitotic figures?"
        classes.append(entry)
    labels = (label for labels in present.phases.values() for label in labels) if present else ()
    _in_one_spelling(classes, _by_folded(labels))
    return classes
