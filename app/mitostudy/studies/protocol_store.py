"""Between the protocol document and a study's rows, and what may change after launch."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from mitostudy.core.errors import Conflict
from mitostudy.studies.protocol import LabelSpec, PhaseSpec, Protocol, check_consistency
from mitostudy.studies.tables import Label, Phase, PhaseKind, Practice, Step, Study

_OF_STUDY = set(Protocol.model_fields) - {"phases"}
_OF_STEP = {"washout_days", "opens_at", "due_at"}
_OF_PHASE = set(PhaseSpec.model_fields) - _OF_STEP - {"labels"}


def _values(source: object, names: set[str]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _copy(source: BaseModel, row: object, names: set[str]) -> None:
    for name, value in _values(source, names).items():
        setattr(row, name, value)


def protocol_of(study: Study) -> Protocol:
    phases = [
        PhaseSpec(
            **_values(step.phase, _OF_PHASE),
            **_values(step, _OF_STEP),
            labels=[LabelSpec.model_validate(label, from_attributes=True) for label in step.phase.labels],
        )
        for step in study.steps_of(0)
    ]
    return Protocol(phases=phases, **_values(study, _OF_STUDY))


def settled(protocol: Protocol, time_zone: str) -> Protocol:
    """A checked copy, with its dates in whole minutes of UTC, and no washout before the first phase."""

    def in_utc(moment: datetime | None) -> datetime | None:
        if moment is None:
            return None
        return moment.replace(second=0, microsecond=0, tzinfo=moment.tzinfo or ZoneInfo(time_zone)).astimezone(UTC)

    protocol = protocol.model_copy(deep=True)
    protocol.phases[0].washout_days = 0
    for phase in protocol.phases:
        phase.opens_at, phase.due_at = in_utc(phase.opens_at), in_utc(phase.due_at)
    check_consistency(protocol)
    return protocol


def _store_phase(phase: Phase, spec: PhaseSpec) -> None:
    if phase.kind is not spec.kind:
        phase.candidates_from = phase.candidates_at = None
    _copy(spec, phase, _OF_PHASE)
    kept = phase.labels[: len(spec.labels)]
    phase.labels = kept + [Label(position=at) for at in range(len(kept), len(spec.labels))]
    for label, label_spec in zip(phase.labels, spec.labels, strict=True):
        _copy(label_spec, label, set(LabelSpec.model_fields))


def _follow_the_labels(practice: Phase, labels: list[LabelSpec]) -> None:
    """References name their labels. Left behind, a mark of a label that did not count would become a figure."""
    old, new = ([label.name.casefold() for label in some] for some in (practice.labels, labels))
    renamed = {
        was: label.name for was, now, label in zip(old, new, labels, strict=False) if was not in new and now not in old
    }
    dropped = {name for name, label in zip(old, practice.labels, strict=True) if not label.counts} - {*new, *renamed}
    for entry in practice.practice_cases:
        if entry.reference and (renamed or dropped):
            kept = [mark for mark in entry.reference["marks"] if mark[2].casefold() not in dropped]
            entry.reference = {"marks": [(x, y, renamed.get(name.casefold(), name)) for x, y, name in kept]}


def _store_practices(study: Study, protocol: Protocol) -> None:
    before = {practice.position: practice for practice in study.practices}
    practices = []
    for position, spec in enumerate(protocol.phases):
        if spec.practice is not Practice.NONE:
            practices.append(before.get(position) or Phase(position=position))
            _follow_the_labels(practices[-1], spec.labels)
            own = {"name": f"Practice for {spec.name}", "kind": PhaseKind.PRACTICE, "practice": Practice.NONE}
            _store_phase(practices[-1], spec.model_copy(update=own))
    study.practices = practices


def store(study: Study, protocol: Protocol) -> None:
    """Rows are kept by position, since reads and marks refer to them."""
    _copy(protocol, study, _OF_STUDY)
    count = len(protocol.phases)
    study.phases = study.phases[:count] + [Phase(position=at) for at in range(len(study.phases), count)]
    for phase, spec in zip(study.phases, protocol.phases, strict=True):
        _store_phase(phase, spec)
    _store_practices(study, protocol)

    before = {(step.arm, step.position): step for step in study.steps}
    steps = []
    # Each arm starts one phase further on, so that every phase is read equally often in every place.
    for arm in range(count if protocol.crossover else 1):
        for position, spec in enumerate(protocol.phases):
            step = before.get((arm, position)) or Step(arm=arm, position=position)
            step.phase = study.phases[(arm + position) % count]
            _copy(spec, step, _OF_STEP)
            steps.append(step)
    study.steps = steps


def refuse_stranding_practice_cases(study: Study, new: Protocol) -> None:
    """They are tied to their phase's place in the protocol."""
    names = [phase.name for phase in new.phases]
    for practice in study.practices:
        at, name = practice.position, study.phases[practice.position].name
        is_kept = at < len(names) and new.phases[at].practice is not Practice.NONE
        if practice.practice_cases and not (is_kept and (name not in names or names[at] == name)):
            raise Conflict(f"“{name}” has practice cases. Remove them before you move it or take its practice away.")


def refuse_changes_that_falsify_marks(old: Protocol, new: Protocol) -> None:
    """After launch, no reason can justify a change that would alter what stored marks mean."""
    if new.crossover != old.crossover or (old.crossover and len(new.phases) != len(old.phases)):
        raise Conflict("Raters have been given their order of phases, so it cannot change after launch.")
    if len(new.phases) < len(old.phases):
        raise Conflict("A phase cannot be removed after launch. To end early, close the study.")
    for index, (was, now) in enumerate(zip(old.phases, new.phases, strict=False)):
        if any(now.name == other.name for other in old.phases if other is not was):
            raise Conflict("Phases cannot change places after launch.", f"phases.{index}.name")
        if now.kind is not was.kind or now.tie_break != was.tie_break:
            message = "A phase's kind, and who judges which candidates, cannot change after launch."
            raise Conflict(message, f"phases.{index}.kind")
        if now.practice is Practice.NONE and was.practice is not Practice.NONE:
            message = "Practice cannot be removed after launch, but it can be made optional."
            raise Conflict(message, f"phases.{index}.practice")
        if now.kind is PhaseKind.REVIEW and any(
            label.counts != before.counts for label, before in zip(now.labels, was.labels, strict=False)
        ):
            raise Conflict(f"Which verdicts of “{was.name}” accept a candidate cannot change after launch.")
        if now.phh3 != was.phh3:
            raise Conflict("The stains of a phase cannot change after launch.", f"phases.{index}.phh3")
        if len(now.labels) < len(was.labels):
            raise Conflict(f"Marks may carry any label of “{was.name}”, so none can be removed after launch.")
        for place, label in enumerate(now.labels):
            if any(label.name == other.name for other in was.labels[:place] + was.labels[place + 1 :]):
                message = "Marks refer to labels by their place, so labels cannot change places after launch."
                raise Conflict(message, f"phases.{index}.labels.{place}.name")


def _shown(value: object) -> str:
    match value:
        case bool():
            return "on" if value else "off"
        case float():
            return f"{value:g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M} UTC"
        case None:
            return "not set"
    return str(value)


def changes(old: BaseModel, new: BaseModel, within: str = "") -> Iterator[str]:
    """Each difference between two protocols, in words."""
    for name, was in old:
        now, title = getattr(new, name), within + name.replace("_", " ")
        if now == was:
            continue
        if isinstance(was, list):
            noun = title.removesuffix("s")
            for index, item in enumerate(now):
                if index < len(was):
                    yield from changes(was[index], item, f"{noun} “{was[index].name}”, ")
                else:
                    yield f"{noun} “{item.name}” added"
            yield from (f"{noun} “{item.name}” removed" for item in was[len(now) :])
        elif name in ("instructions", "consent"):
            yield f"{title} reworded"
        else:
            yield f"{title} from {_shown(was)} to {_shown(now)}"
