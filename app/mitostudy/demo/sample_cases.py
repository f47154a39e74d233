"""The sample study's cases: generated tissue, taken in as an upload would be."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tifffile
from sqlalchemy import update

from mitostudy.accounts.tables import Person
from mitostudy.core import jobs
from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job, JobKind, JobState
from mitostudy.demo import tissue
from mitostudy.slides import cases, slides
from mitostudy.slides.access import readable_cases
from mitostudy.slides.tables import Case

WIDTH, HEIGHT = 2400, 1800
# From low grade to high, so that the counts differ between cases as they do between tumours.
FIGURES_PER_MM2 = (25, 110, 45, 150, 80, 15, 130, 60)


def _section(number: int) -> tissue.Tissue:
    if number > len(FIGURES_PER_MM2):
        return tissue.generate(WIDTH // 2, HEIGHT // 2, seed=number, figures_per_mm2=max(FIGURES_PER_MM2))
    return tissue.generate(WIDTH, HEIGHT, seed=number, figures_per_mm2=FIGURES_PER_MM2[number - 1])


def prepare(organiser: Person, kinds: Mapping[str, JobKind]) -> dict[int, tuple[tissue.PlantedCell, ...]]:
    """Make the cases, or finish those of an interrupted run. Gives each one's planted cells, by its id.

    The last is for practice.
    """
    with ThreadPoolExecutor(2) as pool:
        sections = list(pool.map(_section, range(1, len(FIGURES_PER_MM2) + 2)))
    planted = {}
    with tempfile.TemporaryDirectory() as scratch, transaction() as db:
        db.execute(update(Job).where(Job.state == JobState.RUNNING).values(state=JobState.QUEUED))
        for number, section in enumerate(sections, 1):
            name = "Synthetic practice" if section is sections[-1] else f"Synthetic {number:02}"
            case = db.scalar(readable_cases(organiser).where(Case.name == name))
            if case is None:
                stains = []
                for stain, pixels in (("HE", section.he), ("PHH3", section.phh3)):
                    file = Path(scratch) / f"synthetic-{number:02}-{stain}.tif"
                    tifffile.imwrite(file, pixels, tile=(512, 512), compression="jpeg", compressionargs={"level": 95})
                    stains.append(slides.add_files(db, organiser, {file.name: file}, mpp=tissue.MPP))
                columns = {"Tumour type": f"Synthetic {section.look}"}
                case = cases.make_case(db, organiser, name, stains[0], stains[1], aligned=True, columns=columns)
            planted[case.id] = section.cells
    jobs.perform_queued(kinds)
    return planted
