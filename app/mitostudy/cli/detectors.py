"""Commands that train, run and compare detectors without a server."""

import hashlib
import json
import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mitostudy.detection.bundles import is_bundle
from mitostudy.detection.installation import MISSING, is_installed
from mitostudy.detection.settings import ARCHITECTURES, LIMITS, MIN_SCORE, RECIPES, TrainingSettings, find_architecture
from mitostudy.errors import InputError

if TYPE_CHECKING:
    from mitostudy.detection.cases import Labels
    from mitostudy.detection.experiment import Cell, Plan, Reference
    from mitostudy.detection.files import CaseFiles
    from mitostudy.detection.splits import Split
    from mitostudy.detection.training import Status

REPORT_SECONDS = 30

commands = typer.Typer()


def _option(setting: str, *names: str) -> Any:
    return typer.Option(*names, help=f"{LIMITS[setting].title}. {LIMITS[setting].help}")


CasesFile = Annotated[
    Path, typer.Argument(metavar="CASES", help="A dataset bundle, or CSV or xlsx: case, he; and phh3, mpp, patient.")
]
Mpp = Annotated[float | None, typer.Option(help="µm per pixel, in place of the files', where the table gives none.")]
Aligned = Annotated[bool, typer.Option("--aligned", help="The PHH3 is registered to the H&E already.")]
Recipe = Annotated[str, typer.Option(help=f"The settings to start from: {', '.join(RECIPES)}.")]
Patches = Annotated[int | None, _option("patches")]
PatchSize = Annotated[int | None, _option("patch_size")]
Seed = Annotated[int | None, _option("seed")]
Others = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help=f"Any setting: {', '.join(LIMITS)}.")
]
WeightsFolder = Annotated[
    Path | None, typer.Option(envvar="MITOSTUDY_WEIGHTS_FOLDER", help="ImageNet weights, in place of the hub's.")
]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. Default: CUDA when there is one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


@commands.command()
def train(
    cases_file: CasesFile,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model's file, such as model.safetensors.")],
    marks: Annotated[Path | None, typer.Option(help="The mitotic figures: case, x, y. Default: a bundle's.")] = None,
    arch: Annotated[str, typer.Option(help=f"One of {', '.join(ARCHITECTURES)}.")] = "fcos-resnet18",
    recipe: Recipe = "paper",
    patches: Patches = None,
    patch_size: PatchSize = None,
    seed: Seed = None,
    others: Others = None,
    test_share: Annotated[float, typer.Option(help="The share of the cases that is kept for the test.")] = 0.15,
    start_from: Annotated[Path | None, typer.Option(metavar="MODEL", help="In place of ImageNet weights.")] = None,
    mpp: Mpp = None,
    aligned: Aligned = False,
    weights_folder: WeightsFolder = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Train a detector. After an interruption, the same command goes on from the last checkpoint."""
    _prepare()
    architecture = find_architecture(arch)
    settings = _settings(recipe, others, patches=patches, patch_size=patch_size, seed=seed)
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name the model's file.")
    marks = marks or _own_labels(cases_file)

    from mitostudy.detection import files, splits, training
    from mitostudy.detection.devices import choose_device
    from mitostudy.detection.model import load_model

    with ExitStack() as closing:
        listed = files.read_cases(files.cases_table(cases_file, closing), mpp, aligned=aligned)
        labels = _labels(marks, listed)
        listed = [case for case in listed if case.name in labels]
        split = files.stated_split(listed)
        if split is None:
            listed = _with_patients_by_slide(listed, labels)
            patients = {case.name: case.patient for case in listed}
            split = splits.split_cases(patients, labels, seed=settings.seed, test_share=test_share)
        _note_shared_slides(listed, [split])
        if choose_device(device).type == "cpu" and settings.patches == RECIPES["paper"].patches:
            _say("The paper's recipe takes days on a CPU. --recipe cpu takes minutes.")
        checkpoints = out.with_name(f"{out.name}.checkpoint")
        model = training.train(
            [case.open(closing, with_phh3=architecture.needs_phh3) for case in listed],
            labels,
            architecture.name,
            settings,
            split=split,
            start_from=load_model(start_from) if start_from else None,
            weights_folder=weights_folder,
            checkpoint_folder=checkpoints,
            device=device,
            report=_reporter(),
        )
    model.save(out)
    shutil.rmtree(checkpoints, ignore_errors=True)

    record = model.record
    learnt = replace(record, seen=record.learnt_from)
    if any(learnt.has_seen(case.name, case.patient) for case in listed if case.name in split.validation):
        _say(f"The validation AP is too kind: {start_from} was trained on some of those cases, or on their patients.")
    aps = {"validation_ap": record.validation.ap, "test_ap": record.test.ap if record.test else None}
    if as_json:
        print(json.dumps(aps | record.to_data()))
        return
    print(f"{architecture.title} after {record.patches:,} patches, with threshold {record.threshold:.3f}, is in {out}")
    for part, curve, names in (
        ("Validation", record.validation, split.validation),
        ("Test", record.test, record.split.test),
    ):
        if curve and curve.ap is not None:
            print(f"{part} AP {curve.ap:.3f} on {curve.figures} figures in {', '.join(names)}")


@commands.command()
def detect(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `train` wrote.")],
    he: Annotated[Path, typer.Argument(help="The H&E slide or image.")],
    phh3: Annotated[Path | None, typer.Argument(help="The same section, re-stained; for DI-FCOS.")] = None,
    mpp: Annotated[float | None, typer.Option(help="The H&E's µm/px, in place of the file's.")] = None,
    min_score: Annotated[float | None, typer.Option(help="In place of the model's threshold.")] = None,
    region: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="X Y WIDTH HEIGHT", help="Search only this part of the H&E, in its pixels."),
    ] = None,
    aligned: Aligned = False,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Run the whole head everywhere; slower.")] = False,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Find mitotic figures. Prints x, y and score, in the H&E's full-resolution pixels."""
    _prepare()
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"--min-score is {min_score:g}. Scores lie from {MIN_SCORE:g} to 1.")

    from mitostudy.detection.files import CaseFiles
    from mitostudy.detection.inference import Detector
    from mitostudy.detection.model import load_model
    from mitostudy.imaging.region import Region

    model = load_model(model_file)
    architecture, cut = model.record.kind, model.record.threshold if min_score is None else min_score
    if cut < MIN_SCORE:
        _say(f"No score under {MIN_SCORE:g} is given.")
    if phh3 and not architecture.needs_phh3:
        _say(f"{architecture.title} reads the H&E alone, so {phh3} is not used.")
    files = CaseFiles(
        he.name, he, phh3, None if mpp is None else (mpp, mpp), Region(*region) if region else None, aligned
    )
    with ExitStack() as closing:
        case = files.open(closing, with_phh3=architecture.needs_phh3)
        found = Detector(model, device, exhaustive=exhaustive).detect(case, cut)
    rows = [
        {"x": round(x + case.region.x, 2), "y": round(y + case.region.y, 2), "score": score}
        for (x, y), score in zip(found.case_xy.tolist(), found.scores.tolist(), strict=True)
    ]
    if as_json:
        print(json.dumps({"detections": rows, "min_score": max(cut, MIN_SCORE), "architecture": architecture.name}))
    else:
        print("x,y,score", *(f"{row['x']},{row['y']},{row['score']:.4f}" for row in rows), sep="\n")


@commands.command()
def experiment(
    cases_file: CasesFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the models, the tables and the figure.")],
    marks: Annotated[
        list[Path] | None, typer.Option(help="A label set: a bundle, or case, x, y. Repeat it for more.")
    ] = None,
    arch: Annotated[list[str] | None, typer.Option(help="Repeat it for more. Default: all three.")] = None,
    splits: Annotated[int, typer.Option(help="How many random 70/15/15 splits.")] = 5,
    study_cases: Annotated[Path | None, typer.Option(help="The cases of a separate study, as in CASES.")] = None,
    study_marks: Annotated[Path | None, typer.Option(help="Its raters' marks, as `analyze` takes them.")] = None,
    recipe: Recipe = "paper",
    patches: Patches = None,
    patch_size: PatchSize = None,
    seed: Seed = None,
    others: Others = None,
    mpp: Mpp = None,
    aligned: Aligned = False,
    weights_folder: WeightsFolder = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Compare architectures and label sets by AP. After an interruption, the same command goes on where it was."""
    _prepare()
    settings = _settings(recipe, others, patches=patches, patch_size=patch_size, seed=seed)
    marks = marks or [_own_labels(cases_file)]
    if study_cases and is_bundle(study_cases):
        study_marks = study_marks or study_cases
    if (study_cases is None) != (study_marks is None):
        raise InputError("Give both --study-cases and --study-marks, or neither.")

    from mitostudy.detection import experiment, files, runs, sheets, summary
    from mitostudy.detection.pixels import check_cases
    from mitostudy.detection.pretrained import find_weights

    if len(set(map(files.label_set_name, marks))) < len(marks):
        raise InputError("A label set goes by its file's name, so these names must differ.")

    results = []
    with ExitStack() as closing:
        listed, in_study = (
            files.read_cases(files.cases_table(path, closing), mpp, aligned=aligned) if path else []
            for path in (cases_file, study_cases)
        )
        label_sets = {files.label_set_name(path): _labels(path, listed) for path in marks}
        listed = [case for case in listed if all(case.name in labels for labels in label_sets.values())]
        listed = _with_patients_by_slide(listed, *label_sets.values())
        patients = {case.name: case.patient for case in listed}
        plan = experiment.plan_experiment(patients, label_sets, arch or list(ARCHITECTURES), settings, splits)
        _note_shared_slides(listed, plan.splits, in_study)
        architectures = [ARCHITECTURES[name] for name in plan.architectures]
        with_phh3 = any(architecture.needs_phh3 for architecture in architectures)
        cases, study = ([case.open(closing, with_phh3=with_phh3) for case in part] for part in (listed, in_study))
        references = files.read_references(study_marks, study) if study_marks else []
        for architecture in architectures:
            check_cases([*cases, *study], architecture, settings.mpp)
            find_weights(architecture.backbone, weights_folder)
        _claim(out, plan, label_sets.values(), references)
        for number, run in enumerate(plan.runs, 1):
            name = f"{run.architecture}_{run.label_set}_split{run.split + 1}"
            result_file, checkpoints = out / "runs" / f"{name}.json", out / "runs" / f"{name}.checkpoint"
            if not result_file.exists():
                _say(f"Run {number} of {len(plan.runs)}: {name}")
                model, result = runs.carry_out(
                    *(plan, run, cases, label_sets, study, references),
                    weights_folder=weights_folder,
                    checkpoint_folder=checkpoints,
                    device=device,
                    report=_reporter(),
                )
                model.save(out / "runs" / f"{name}.safetensors")
                _write_json(result_file, result.to_data())
                shutil.rmtree(checkpoints, ignore_errors=True)
            results.append(experiment.RunResult.from_data(json.loads(result_file.read_bytes())))

    table, sweep = experiment.table(plan, results), experiment.sweep(plan, results)
    (out / "table.csv").write_bytes(sheets.cells_csv(table))
    (out / "runs.csv").write_bytes(sheets.runs_csv(results))
    if sweep:
        (out / "sweep.csv").write_bytes(sheets.cells_csv(sweep))
        summary.draw_sweep(sweep).savefig(out / "sweep.png", dpi=200)
    if as_json:
        print(json.dumps({"table": list(map(asdict, table)), "sweep": list(map(asdict, sweep))}))
    else:
        _print_table(table)


def _prepare() -> None:
    if not is_installed():
        raise InputError(MISSING)
    # These log what they find odd, which would come before our own message.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")


def _settings(recipe: str, others: Sequence[str] | None, **named: int | None) -> TrainingSettings:
    if recipe not in RECIPES:
        raise InputError(f"There is no recipe “{recipe}”. Choose from: {', '.join(RECIPES)}.")
    changes: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    for text in others or ():
        name, _, value = text.partition("=")
        name = name.strip().replace("-", "_")
        try:
            changes[name] = int(value) if LIMITS[name].step else float(value)
        except KeyError:
            raise InputError(f"There is no setting “{name}”. Choose from: {', '.join(LIMITS)}.") from None
        except ValueError:
            raise InputError(
                f"{name} is “{value}”, which is not a {'whole ' * bool(LIMITS[name].step)}number."
            ) from None
    return replace(RECIPES[recipe], **changes)


def _own_labels(cases_file: Path) -> Path:
    if not is_bundle(cases_file):
        raise InputError(f"{cases_file} is no dataset bundle, so give the labels with --marks.")
    return cases_file


def _labels(path: Path, cases: Sequence[CaseFiles]) -> Labels:
    from mitostudy.detection.files import read_labels

    labels, notes = read_labels(path, [case.name for case in cases])
    for note in notes:
        _say(note)
    return labels


def _with_patients_by_slide(cases: Sequence[CaseFiles], *label_sets: Labels) -> list[CaseFiles]:
    from mitostudy.detection.splits import patients_by_slide

    slides = {case.name: case.he.resolve() for case in cases}
    patients = patients_by_slide({case.name: case.patient for case in cases}, slides, *label_sets)
    return [replace(case, patient=patients[case.name]) for case in cases]


def _note_shared_slides(
    cases: Sequence[CaseFiles], splits: Iterable[Split], of_study: Sequence[CaseFiles] = ()
) -> None:
    """A model knows cases and patients by name alone, so its own marks miss these."""
    flattered = set[str]()
    for split in splits:
        trained_on = {case.he.resolve() for case in cases if case.name in split.training}
        held_out = [*(case for case in cases if case.name not in split.training), *of_study]
        flattered |= {case.name for case in held_out if case.he.resolve() in trained_on}
    if flattered:
        _say(f"Scores are too kind on {', '.join(sorted(flattered))}: the same slide is trained on.")


def _claim(out: Path, plan: Plan, label_sets: Iterable[Labels], references: Sequence[Reference]) -> None:
    """Finished runs are taken up again, so the folder must not hold those of another experiment."""
    everything = [*label_sets, *(reference.labels for reference in references)]
    points = [{case: sorted(xy.tolist()) for case, xy in labels.items()} for labels in everything]
    digest = hashlib.sha256(json.dumps(points, sort_keys=True).encode()).hexdigest()
    claim, path = plan.to_data() | {"labels": digest}, out / "plan.json"
    if path.exists() and path.read_text() != json.dumps(claim):
        raise InputError(f"{out} holds an experiment with other cases, labels or settings. Choose another folder.")
    (out / "runs").mkdir(parents=True, exist_ok=True)
    _write_json(path, claim)


def _write_json(path: Path, data: object) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(data))
    partial.replace(path)


def _reporter() -> Callable[[Status], None]:
    said_at, validations = time.monotonic(), 0

    def report(status: Status) -> None:
        nonlocal said_at, validations
        validated = len(status.validation_aps) > validations
        if status.losses and (validated or time.monotonic() - said_at > REPORT_SECONDS):
            ap = f", validation AP {status.validation_aps[-1].value:.3f}" if validated else ""
            _say(f"{status.patches:,} of {status.budget:,} patches: loss {status.losses[-1].value:.3f}{ap}")
            said_at, validations = time.monotonic(), len(status.validation_aps)

    return report


def _print_table(cells: Sequence[Cell]) -> None:
    from rich.console import Console
    from rich.table import Table

    columns = dict.fromkeys((cell.of_study, cell.scored_on) for cell in cells)
    headings = [f"{'Study' if of_study else 'Test'}: {name}" for of_study, name in columns]
    table = Table("Architecture", "Trained on", *headings, title="AP, mean ± SD over the splits", box=None)
    for row in dict.fromkeys((cell.architecture, cell.trained_on) for cell in cells):
        texts = [cell.text + "*" * cell.seen for cell in cells if (cell.architecture, cell.trained_on) == row]
        table.add_row(ARCHITECTURES[row[0]].title, row[1], *texts)
    Console(markup=False, emoji=False).print(table)
    if any(cell.seen for cell in cells):
        print("* Some of these cases, or their patients, were trained on.")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
