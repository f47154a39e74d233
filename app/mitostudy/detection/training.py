"""Training a detector, with early stopping and model choice on validation AP."""

import hashlib
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from mitostudy.detection.cases import Case, Labels
from mitostudy.detection.checkpoints import Best, Checkpoint, State
from mitostudy.detection.devices import choose_device, is_out_of_memory
from mitostudy.detection.inference import Detector, Search
from mitostudy.detection.losses import compute_losses
from mitostudy.detection.model import Model
from mitostudy.detection.networks import STRIDE, Network
from mitostudy.detection.patches import Batch, HardPlaces, Sampler
from mitostudy.detection.pixels import check_cases
from mitostudy.detection.pretrained import load_imagenet
from mitostudy.detection.record import Measurement, Record, SeenCase
from mitostudy.detection.scoring import find_hits, precision_recall
from mitostudy.detection.settings import Architecture, TrainingSettings, find_architecture
from mitostudy.detection.splits import Split, check_split, split_cases
from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats
from mitostudy.imaging.workers import in_parallel

CHECKPOINT_SECONDS = 60.0
LOSS_POINTS = 200  # about this many make the loss curve of a full budget
WARM_UP_SHARE = 0.05  # of a run whose learning rate decays
SCOUT_LEARNING_RATE = 1e-3
MAX_GRADIENT_NORM = 5.0
HARD_CHANCE = 0.1  # a false alarm is noted from this chance up
SCOUT_CUTOFF = -1.5  # the highest logit below which the head may skip a place
SCOUT_ROOM = 2.0  # under the scout's lowest logit at a validation detection that matters


@dataclass(frozen=True)
class Status:
    """The curves are whole, also after a resume."""

    patches: int
    budget: int
    losses: tuple[Measurement, ...]
    validation_aps: tuple[Measurement, ...]


Report = Callable[[Status], None]  # is called after each step and during validation, and may raise to cancel


def train(
    cases: Sequence[Case],
    labels: Labels,
    architecture: str,
    settings: TrainingSettings | None = None,
    *,
    split: Split | None = None,
    start_from: Model | None = None,
    weights_folder: Path | None = None,
    checkpoint_folder: Path | None = None,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    device: str | None = None,
    report: Report | None = None,
) -> Model:
    """Train on the cases that have labels. The same call with the same checkpoint folder resumes a killed run."""
    kind, settings = find_architecture(architecture), settings or TrainingSettings()
    by_name = {case.name: case for case in cases}
    if len(by_name) < len(cases):
        raise InputError("Two cases have the same name.")
    patients = {case.name: case.patient for case in cases}
    split = split or split_cases(patients, labels, seed=settings.seed)
    check_split(split, patients, labels)
    if start_from:
        split = _without_seen_tests(split, patients, start_from.record)
    training, validation, test = (
        [by_name[name] for name in part] for part in (split.training, split.validation, split.test)
    )
    check_cases([*training, *validation, *test], kind, settings.mpp)
    _check_points([*training, *validation, *test], labels)

    with _within_memory():
        run = _Run(kind, settings, training, validation, labels, choose_device(device), report or (lambda _: None))
        run.start(start_from, weights_folder, checkpoint_folder)
        run.learn(checkpoint_folder, checkpoint_seconds)
    model = run.best_model(split, start_from.record if start_from else None)
    if not test:
        return model
    detector = Detector(model, device)
    judged = [(detector.detect(case, progress=run.report), labels[case.name], case.mpp) for case in test]
    return Model(model.network, replace(model.record, test=precision_recall(judged)))


@contextmanager
def _within_memory() -> Iterator[None]:
    """On a GPU that others use too, there may be no room even for the weights or the optimiser's moments."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "There is too little free memory to train on even one patch. Free some, or choose a smaller patch size.",
            "patch_size",
        ) from error


def _without_seen_tests(split: Split, patients: dict[str, str | None], earlier: Record) -> Split:
    """A test case that the earlier model was trained on would flatter this one, so it is left unused."""
    return replace(split, test=tuple(name for name in split.test if not earlier.has_seen(name, patients[name])))


def _check_points(cases: Sequence[Case], labels: Labels) -> None:
    for case in cases:
        points = np.reshape(labels[case.name], (-1, 2))
        for x, y in points[~((points >= 0) & (points <= case.size)).all(axis=1)]:
            raise InputError(
                f"Case {case.name} is {case.region.width} × {case.region.height} px, but has a mark at {x:g}, {y:g}. "
                "Give marks in the case's own full-resolution pixels."
            )


class _Run:
    def __init__(
        self,
        architecture: Architecture,
        settings: TrainingSettings,
        training: Sequence[Case],
        validation: Sequence[Case],
        labels: Labels,
        device: torch.device,
        report: Report,
    ) -> None:
        self._architecture, self._settings, self._device, self._report = architecture, settings, device, report
        self._training, self._validation, self._labels = training, validation, labels
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(settings.seed)
            self._network = Network(architecture, settings.mpp).to(device)
        named = [(name, weight) for name, weight in self._network.named_parameters() if weight.requires_grad]
        self._detector_weights = [weight for name, weight in named if not name.startswith("scout.")]
        groups = [{"params": self._detector_weights}, {"params": list(self._network.scout.parameters())}]
        self._optimiser = torch.optim.AdamW(groups, fused=True)
        self._kept = Checkpoint(self._network, self._optimiser, State(""))
        self._patches_at_once = settings.batch_size

    @property
    def _state(self) -> State:
        return self._kept.state

    @property
    def _patches(self) -> int:
        return self._state.step * self._settings.batch_size

    def report(self, _share: float = 0) -> None:
        budget = self._settings.steps * self._settings.batch_size
        self._report(Status(self._patches, budget, self._state.losses, self._state.validation_aps))

    def start(self, earlier: Model | None, weights_folder: Path | None, checkpoint_folder: Path | None) -> None:
        self._state.inputs = self._digest(earlier)
        if checkpoint_folder and self._kept.restore(checkpoint_folder):
            return
        if earlier is None:
            self._state.started_from = load_imagenet(self._network, self._architecture.backbone, weights_folder)
        elif earlier.record.kind == self._architecture:
            self._network.load_state_dict(earlier.network.state_dict())
            self._state.started_from = f"A trained {self._architecture.title}"
        else:
            raise InputError(
                f"{self._architecture.title} cannot start from a model of {earlier.record.kind.title}.", "start_from"
            )
        if checkpoint_folder:
            checkpoint_folder.mkdir(parents=True, exist_ok=True)

    def _digest(self, earlier: Model | None) -> str:
        cases = [
            [
                (case.name, case.size, case.mpp, sorted(np.reshape(self._labels[case.name], (-1, 2)).tolist()))
                for case in part
            ]
            for part in (self._training, self._validation)
        ]
        inputs = (self._architecture.name, self._settings, cases, earlier and earlier.record)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def learn(self, checkpoint_folder: Path | None, checkpoint_seconds: float) -> None:
        settings, state = self._settings, self._state
        sampler = Sampler(self._training, self._labels, self._architecture, settings)
        hard = HardPlaces(state.hard_places)
        orders = ((step, sampler.choose_places(step, hard)) for step in range(state.step, settings.steps))
        saved_at = time.monotonic()
        self.report()
        with closing(in_parallel(lambda order: sampler.batch(*order), orders)) as batches:
            for batch in batches:
                if self._has_stalled():
                    break
                loss, false_alarms = self._step(batch)
                if settings.hard_share:
                    _note_false_alarms(hard, batch, false_alarms)
                state.step += 1
                last = state.step == settings.steps
                self._note_loss(loss, last)
                if last or self._patches % settings.validate_every < settings.batch_size:
                    self._validate()
                if checkpoint_folder and time.monotonic() - saved_at >= checkpoint_seconds:
                    state.hard_places = tuple(hard.rows())
                    self._kept.save(checkpoint_folder)
                    saved_at = time.monotonic()
                self.report()

    def _has_stalled(self) -> bool:
        aps = [measured.value for measured in self._state.validation_aps]
        # A model that has found nothing yet is still warming up.
        return any(aps) and len(aps) - 1 - aps.index(max(aps)) >= self._settings.patience

    def _step(self, batch: Batch) -> tuple[float, Floats]:
        """If memory runs out, fewer patches go through the network at once, and their gradients are added up."""
        while True:
            try:
                loss, false_alarms = self._backward(batch)
                break
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or self._patches_at_once == 1:
                    raise
            self._patches_at_once = (self._patches_at_once + 1) // 2
        norm = torch.nn.utils.clip_grad_norm_(self._detector_weights, MAX_GRADIENT_NORM, foreach=True)
        if not math.isfinite(loss + float(norm)):
            raise InputError("The training has diverged. Choose a lower learning rate.", "learning_rate")
        factor = learning_rate_factor(self._settings, self._state.step)
        detector, scout = self._optimiser.param_groups
        detector["lr"], scout["lr"] = factor * self._settings.learning_rate, max(factor, 0.3) * SCOUT_LEARNING_RATE
        self._optimiser.step()
        return loss, false_alarms

    def _backward(self, batch: Batch) -> tuple[float, Floats]:
        self._optimiser.zero_grad()
        total, false_alarms = 0.0, []
        figure_count = sum(map(len, batch.figures))
        for first in range(0, len(batch.pixels), self._patches_at_once):
            part = slice(first, first + self._patches_at_once)
            images, figures = self._network.normalised(torch.from_numpy(batch.pixels[part])), batch.figures[part]
            losses = compute_losses(self._network, images, figures, self._settings)
            # The loss is a mean over the places on figures, of which each has about nine, or a sum if there are none.
            share = max(1, 9 * sum(map(len, figures))) / max(1, 9 * figure_count)
            (losses.detector * share + losses.scout * len(images) / len(batch.pixels)).backward()  # type: ignore[no-untyped-call]
            total += losses.detector.item() * share
            false_alarms.append(losses.false_alarms.cpu().numpy())
        return total, np.concatenate(false_alarms)

    def _note_loss(self, loss: float, last: bool) -> None:
        state = self._state
        state.unreported_losses += (loss,)
        if last or len(state.unreported_losses) >= self._settings.steps / LOSS_POINTS:
            state.losses += (Measurement(self._patches, statistics.fmean(state.unreported_losses)),)
            state.unreported_losses = ()

    def _validate(self) -> None:
        self._optimiser.zero_grad()
        search = Search(self._network, self._architecture, self._settings.mpp, self._device)
        found = [search.run(case, self.report) for case in self._validation]
        judged = [
            (detections, self._labels[case.name], case.mpp)
            for case, (detections, _) in zip(self._validation, found, strict=True)
        ]
        curve, state = precision_recall(judged), self._state
        ap = curve.ap or 0.0
        # Of equally good weights, the later have learnt more.
        if all(ap >= earlier.value for earlier in state.validation_aps):
            that_matter = [
                scouted[find_hits(case) | (case[0].scores >= curve.threshold)]
                for case, (_, scouted) in zip(judged, found, strict=True)
            ]
            cutoff = min([SCOUT_CUTOFF, *(np.concatenate(that_matter) - SCOUT_ROOM).tolist()])
            state.best = Best(self._patches, curve, cutoff)
            self._kept.best_weights = {
                name: value.to("cpu", copy=True) for name, value in self._network.state_dict().items()
            }
        state.validation_aps += (Measurement(self._patches, ap),)

    def best_model(self, split: Split, earlier: Record | None) -> Model:
        state = self._state
        assert state.best
        self._optimiser.zero_grad()
        self._network.load_state_dict(self._kept.best_weights)
        seen_before, learnt_before = (earlier.seen, earlier.learnt_from) if earlier else ((), ())
        seen = [*seen_before, *(SeenCase(case.name, case.patient) for case in (*self._training, *self._validation))]
        record = Record(
            architecture=self._architecture.name,
            settings=self._settings,
            threshold=state.best.curve.threshold,
            started_from=state.started_from,
            split=split,
            seen=tuple(dict.fromkeys(seen)),
            patches=state.best.patches,
            losses=state.losses,
            validation_aps=state.validation_aps,
            validation=state.best.curve,
            scout_cutoff=state.best.scout_cutoff,
            trained_on_before=tuple(sorted({case.name for case in learnt_before}.intersection(split.validation))),
        )
        return Model(self._network.cpu().eval(), record)


def learning_rate_factor(settings: TrainingSettings, step: int) -> float:
    """Always 1 without decay. With it, a short rise, a plateau and a straight fall."""
    if not settings.decay:
        return 1.0
    done = (step + 0.5) / settings.steps
    return min(done / WARM_UP_SHARE, 1.0, (1 - done) / settings.decay)


def _note_false_alarms(hard: HardPlaces, batch: Batch, false_alarms: Floats) -> None:
    """The worst of each crop."""
    for crop in batch.crops:
        square = crop.patch_region
        left, top, right, bottom = (
            math.ceil(side / STRIDE) for side in (square.x, square.y, square.right, square.bottom)
        )
        chances = false_alarms[crop.patch, top:bottom, left:right]
        row, column = np.unravel_index(chances.argmax(), chances.shape)
        if chances[row, column] >= HARD_CHANCE:
            case_xy = crop.to_case @ np.array([(left + column) * STRIDE, (top + row) * STRIDE, 1])
            hard.note(crop.case, case_xy, float(chances[row, column]))
