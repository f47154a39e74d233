"""The reads and marks that an import comes to, once its images and names are mapped."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitostudy.errors import InputError
from mitostudy.transfer.imports.choices import Choices, Kind
from mitostudy.transfer.imports.contents import MOST_MARKS, MOST_READS, Contents
from mitostudy.transfer.imports.naming import Present
from mitostudy.transfer.imports.placing import Placing
from mitostudy.transfer.imports.plan import ClassOut, RenamedOut

OUTSIDE = "outside the cases"


class ReadKey(NamedTuple):
    """A label set has one read a case, of no phase and no rater."""

    phase: str
    rater: str
    case_id: int


class NewMark(NamedTuple):
    case_x: float
    case_y: float
    label: str
    score: float | None


class Selection:
    def __init__(
        self,
        contents: Contents,
        choices: Choices,
        placing: Placing,
        names: tuple[Sequence[RenamedOut], Sequence[RenamedOut], Sequence[ClassOut]],
        present: Present | None,
    ) -> None:
        self._contents, self._kind, self._placing = contents, choices.kind, placing
        self._phases, self._people, self.classes = names
        self.left_out = Counter[str]()
        self.mixed_cases: set[int] = set()
        """Those on which a label set would get the marks of several raters or phases."""
        self.unmarked: set[ReadKey] = set()
        """Rule 8: the reads of which the files do not tell whether they were empty or never made."""
        self.pooled: list[ReadKey] = []
        """The reads that get marks from more than one file, copies aside."""

        self._count_left_out(self._reasons())
        finished, unfinished = self._stated_reads(present)
        self.missing = len(unfinished.difference(finished.values()))
        self.missing += 0 if choices.unmarked == "empty" else len(self.unmarked)
        # Files mostly list their reads in order, which a set would forget.
        self.reads = sorted(
            dict.fromkeys([*finished.values(), *(self.unmarked if choices.unmarked == "empty" else ())])
        )
        self._choose_marks(finished)

    def _reasons(self) -> dict[str, NDArray[np.bool_]]:
        """For each point, why it is not imported. The first reason that holds is the one reported."""
        contents, placing = self._contents, self._placing
        source, phase, person, is_finished = (column[contents.read] for column in contents.reads.T[:4])
        self._point_image = np.array([one.image for one in contents.index.sources], np.intp)[source]
        is_outside = np.ones(len(source), bool)
        is_outside[placing.placed.point] = False

        def left_out(entries: Sequence[RenamedOut], of_point: NDArray[np.intp]) -> NDArray[np.bool_]:
            for entry, marks in zip(entries, np.bincount(of_point, minlength=len(entries)).tolist(), strict=True):
                entry.marks = marks
            return np.array([entry.leave_out for entry in entries], np.bool_)[of_point]

        return {
            "on images that are not mapped": np.array([not one for one in placing.targets], bool)[self._point_image],
            "of phases left out": left_out(self._phases, phase),
            "of people left out": left_out(self._people, person),
            "of unfinished reads": is_finished == 0,
            "of classes left out": left_out(self.classes, contents.point_class),
            OUTSIDE: is_outside,
        }

    def _count_left_out(self, reasons: dict[str, NDArray[np.bool_]]) -> None:
        self._is_kept = np.ones(len(self._contents.read), bool)
        for reason, holds in reasons.items():
            newly = holds & self._is_kept
            self._is_kept &= ~holds
            self.left_out[reason] = int(newly.sum())
            if reason == OUTSIDE:
                for image, outside in Counter(self._point_image[newly].tolist()).items():
                    self._placing.images[image].outside = outside

    def _pairs(self, point: NDArray[np.intp], case_id: NDArray[np.intp]) -> NDArray[np.intp]:
        """One number for a read of the files and a case."""
        return self._contents.read[point] << 32 | case_id

    def _stated_reads(self, present: Present | None) -> tuple[dict[int, ReadKey], set[ReadKey]]:
        """The finished reads, by their pairs, and the unfinished ones.

        A read with marks shows that a case was read only if one of them lies in it, whatever its class.
        """
        contents, placed, targets = self._contents, self._placing.placed, self._placing.targets
        marked = set(np.unique(self._pairs(placed.point, placed.case_id)).tolist())
        has_marks = np.bincount(contents.read, minlength=len(contents.reads)).tolist()
        ids_by_image = [[case.id for case in target.cases] if target else None for target in targets]
        ids_by_source = [ids_by_image[source.image] for source in contents.index.sources]
        phases, people = ([None if one.leave_out else one.to for one in own] for own in (self._phases, self._people))
        is_study, is_label_set = self._kind is Kind.STUDY, self._kind is Kind.LABEL_SET
        finished, unfinished, readers, makers = {}, set(), set[tuple[str, str]](), defaultdict(set)
        for number, (source, in_phase, by, is_finished) in enumerate(
            zip(*contents.reads[:, :4].T.tolist(), strict=True)
        ):
            ids, phase, person = ids_by_source[source], phases[in_phase], people[by]
            if ids is None or phase is None or person is None:
                continue
            reader: tuple[str, str] = (phase, person) if is_study else ("", "")
            readers.add(reader)
            for case_id in ids:
                if not is_finished:
                    unfinished.add(ReadKey(*reader, case_id))
                elif not has_marks[number] or number << 32 | case_id in marked:
                    finished[number << 32 | case_id] = ReadKey(*reader, case_id)
                    if is_label_set:
                        makers[case_id].add((phase, person))
            _refuse_past(len(finished) + len(unfinished), MOST_READS, "reads")
        self.mixed_cases = {case_id for case_id, own in makers.items() if len(own) > 1}
        case_ids = {case_id for ids in ids_by_image for case_id in ids or ()} | (present.case_ids if present else set())
        readers = readers if is_study else {("", "")}
        _refuse_past(len(readers) * len(case_ids), MOST_READS, "reads")
        known = {*finished.values(), *unfinished, *(present.reads if present else ())}
        possible = ((*reader, case_id) for reader in readers for case_id in case_ids)
        self.unmarked = {ReadKey(*read) for read in possible if read not in known}
        return finished, unfinished

    def _choose_marks(self, finished: dict[int, ReadKey]) -> None:
        contents, placed = self._contents, self._placing.placed
        placed = placed.take(self._is_kept[placed.point])
        _refuse_past(len(placed.point), MOST_MARKS, "marks")
        places = {key: place for place, key in enumerate(self.reads)}
        pairs, origin = np.unique(self._pairs(placed.point, placed.case_id), return_inverse=True)
        read_of_origin = np.array([places[finished[pair]] for pair in pairs.tolist()], np.intp)
        self._labels = sorted({one.to for one in self.classes})
        point_class = contents.point_class[placed.point]
        label = np.array([self._labels.index(one.to) for one in self.classes], np.intp)[point_class]
        table = np.column_stack([read_of_origin[origin], placed.case_xy, label])
        if len(np.unique(read_of_origin)) < len(pairs):
            rows = _without_copies(table, origin, contents.score[placed.point])
            staying = np.unique(origin[rows])
            files = set(zip(read_of_origin[staying].tolist(), contents.reads[pairs[staying] >> 32, 4], strict=True))
            self.pooled = [self.reads[read] for read, uses in Counter(read for read, _ in files).items() if uses > 1]
        else:
            rows = np.argsort(table[:, 0], kind="stable")
        self.left_out["that another file or person has too"] = len(table) - len(rows)
        self._table, self._class, self._score = table[rows], point_class[rows], contents.score[placed.point[rows]]
        self.has_scores = bool(np.isfinite(self._score).any())
        if self._kind is not Kind.CANDIDATES:
            self._score = np.full(len(rows), np.nan)
        self._read = self._table[:, 0].astype(np.intp)
        self.marks_by_read: list[int] = np.bincount(self._read, minlength=len(self.reads)).tolist()

    @cached_property
    def classes_by_phase(self) -> dict[str, list[ClassOut]]:
        """Those that its marks have, in the files' order."""
        phases = list(dict.fromkeys(key.phase for key in self.reads))
        used = np.zeros((len(phases), len(self.classes)), bool)
        used[np.array([phases.index(key.phase) for key in self.reads], np.intp)[self._read], self._class] = True
        return {
            phase: [self.classes[one] for one in np.flatnonzero(own).tolist()]
            for phase, own in zip(phases, used, strict=True)
        }

    def marks(self, case_id: int | None = None) -> Iterator[tuple[ReadKey, list[NewMark]]]:
        """Read by read, of all cases or of one."""
        end = 0
        for key, count in zip(self.reads, self.marks_by_read, strict=True):
            start, end = end, end + count
            if case_id in (None, key.case_id):
                own = zip(self._table[start:end, 1:].tolist(), self._score[start:end].tolist(), strict=True)
                yield key, [NewMark(x, y, self._labels[int(at)], None if s != s else s) for (x, y, at), s in own]

    @cached_property
    def digest(self) -> str:
        """The same for the same reads and marks, whatever the files that they came in."""
        counts = np.array([bool(one.counts) for one in self.classes], bool)[self._class]
        used, label = np.unique(self._table[:, 3].astype(np.intp), return_inverse=True)
        rows = np.column_stack([self._table[:, :3], label, counts, np.nan_to_num(self._score)])
        names = json.dumps([self._kind, self.reads, [self._labels[one] for one in used]])
        return hashlib.sha256(names.encode() + rows[np.lexsort(rows.T)].tobytes()).hexdigest()


def _refuse_past(number: int, most: int, what: str) -> None:
    if number > most:
        raise InputError(f"Mapped like this, the import would make more than {most:,} {what}, which is the limit.")


def _without_copies(
    table: NDArray[np.float64], origin: NDArray[np.intp], score: NDArray[np.float64]
) -> NDArray[np.intp]:
    """In order, the rows that stay. Of equal rows, those stay that have the origin of the one with the best score."""
    order = np.lexsort((origin, -score, *table.T[::-1]))
    ordered = table[order]
    is_first = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    origins, group = origin[order], np.cumsum(is_first) - 1
    best = origins[is_first]
    kept: NDArray[np.intp] = order[origins == best[group]]
    return kept
