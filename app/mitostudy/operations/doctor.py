"""A check of an installation, as this process sees it. It changes nothing."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from mitostudy.accounts import provider
from mitostudy.accounts.single_sign_on import RETURN
from mitostudy.accounts.tables import Person
from mitostudy.core import clock, logs, mail
from mitostudy.core.assets import STATIC
from mitostudy.core.database import SQLITE_FILE, transaction
from mitostudy.core.job_runner import living_workers
from mitostudy.core.jobs import UNFINISHED, Job, JobState
from mitostudy.core.outages import for_operator
from mitostudy.core.pages import counted
from mitostudy.core.settings import LOOPBACK, Settings, settings
from mitostudy.detectors.tables import Model
from mitostudy.errors import InputError
from mitostudy.operations import health
from mitostudy.operations.job_list import IS_LATEST
from mitostudy.operations.metrics import failing_mails
from mitostudy.slides.tables import Case, Slide, SlideState
from mitostudy.slides.uploads import SPARE_BYTES

Verdict = Literal["ok", "warning", "failed"]
Outcome = tuple[Verdict, str]

LITTLE_ROOM = 10 * 10**9


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    message: str


def _settings() -> Outcome:
    settings()
    known = {f"MITOSTUDY_{name.upper()}" for name in Settings.model_fields}
    if unknown := sorted(name for name in os.environ if name.startswith("MITOSTUDY_") and name not in known):
        return "warning", f"There is no setting called {', '.join(unknown)}. Check the spelling."
    return "ok", f"Mitostudy {version('mitostudy')}."


def _pages() -> Outcome:
    if not (STATIC / "app.js").exists():
        return "failed", "The pages' scripts are not built. Run `make frontend`."
    return "ok", "The scripts and style sheets are built."


def _data_folder() -> Outcome:
    data = settings().data.resolve()
    if not data.is_dir():
        return "failed", f"{data} is not there. Check MITOSTUDY_DATA, or run `mitostudy serve` to make it."
    health.try_data_folder()
    free = shutil.disk_usage(data).free
    facts = f"{data} has {free / 1e9:,.1f} GB free"
    if free < SPARE_BYTES:
        return "failed", f"{facts}, so uploads are refused. Make room."
    if free < LITTLE_ROOM:
        return "warning", f"{facts}, which is room for few slides."
    if data.stat().st_mode & 0o007:
        return "warning", f"{facts}, and every user of this machine can enter it. Close it with `chmod o-rwx`."
    return "ok", f"{facts}."


def _address() -> Outcome:
    url = settings().public_url
    if url is None or (url.host in LOOPBACK and not settings().is_https):
        return "ok", f"Links lead to {settings().link('/')}, which works on this machine alone."
    if not settings().is_https:
        return "warning", f"{url} is not HTTPS, so passwords and images cross the network in the clear."
    return "ok", f"Links lead to {url}, and cookies are marked secure."


def _outside_folders() -> Outcome:
    folders = [folder for folder in (settings().import_folder, settings().weights_folder) if folder]
    if closed := [str(folder) for folder in folders if not os.access(folder, os.R_OK | os.X_OK)]:
        return "failed", f"This user cannot read {' or '.join(closed)}."
    return "ok", f"{' and '.join(map(str, folders))} can be read." if folders else "None is set."


def _mail_server() -> Outcome:
    url = settings().smtp_url
    if url is None:
        return "ok", "None is set, so organisers pass on invitation links themselves."
    try:
        with mail.connected():
            return "ok", f"{url.host} answers{', and takes the login' if url.username else ''}. No mail was sent."
    except (OSError, ValueError) as error:
        return "failed", logs.redacted(f"{url.host} cannot be used: {str(error).rstrip('.')}.")


def _single_sign_on() -> Outcome:
    issuer = settings().oidc_issuer
    if issuer is None:
        return "ok", "None is set."
    if reason := provider.fault():
        return "failed", logs.redacted(f"{issuer} cannot be used: {reason}")
    return "ok", f"{issuer} answers. It must know the redirect address {settings().link(RETURN)}."


def _database() -> Outcome:
    if settings().database_url is None and not (settings().data / SQLITE_FILE).exists():
        return "failed", "The data folder holds no database. `mitostudy serve` makes one."
    if (stored := health.stored_schema()) != health.expected_schema():
        return "failed", (
            f"It has {f'the schema {stored}' if stored else 'no tables'}, and this program needs "
            f"{health.expected_schema()}. `mitostudy serve` brings an older one up to date."
        )
    with transaction(writes=False) as db:
        dialect = db.connection().dialect
        release = ".".join(map(str, dialect.server_version_info or ()))
    return "ok", f"{'SQLite' if dialect.name == 'sqlite' else 'PostgreSQL'} {release}, with the schema {stored}."


def _administrators(db: Session) -> Outcome:
    if number := db.scalar(select(func.count()).where(Person.is_admin, Person.disabled_at.is_(None))):
        return "ok", f"{counted(number, 'administrator')}."
    return "warning", "There is none. Open the link in the server's log, or run `mitostudy invite EMAIL --admin`."


def _workers(db: Session) -> Outcome:
    workers = living_workers(db)
    served = {queue for worker in workers for queue in worker.queues.split()}
    needed = {"cpu", *db.scalars(select(Job.queue).distinct().where(Job.state.in_(UNFINISHED)))}
    if unserved := sorted(needed - served):
        return "failed", f"None serves the {' or the '.join(unserved)} queue. Start `mitostudy worker`."
    if others := sorted({worker.host for worker in workers if worker.version != version("mitostudy")}):
        return "warning", f"Another release runs on {', '.join(others)}. Upgrade all machines together."
    return "ok", f"{counted(len(workers), 'worker')}, serving {' and '.join(sorted(served))}."


def _jobs(db: Session) -> Outcome:
    lately = Job.ended_at > clock.now() - timedelta(days=7)
    if faults := db.scalar(select(func.count()).where(Job.state == JobState.FAILED, Job.is_fault, lately, IS_LATEST)):
        return "warning", f"{counted(faults, 'job')} failed through the server's fault this week. See the Jobs page."
    return "ok", f"{db.scalar(select(func.count()).where(Job.state.in_(UNFINISHED)))} waiting or running."


def _outbox(db: Session) -> Outcome:
    if failing := failing_mails(db):
        return "warning", f"{counted(failing, 'mail')} could not be sent. The worker's log says why."
    return "ok", "No mail is stuck."


def _files(db: Session) -> Outcome:
    """This also shows whether a machine has mounted the same data volume as the others."""
    data = settings().data
    pyramids = [name for pair in db.execute(select(Case.he_pyramid, Case.phh3_pyramid)) for name in pair if name]
    slides = select(Slide.folder, Slide.path).where(Slide.folder.is_not(None), Slide.state == SlideState.READY)
    paths = [
        *(data / "pyramids" / name for name in pyramids),
        *(data / "slides" / str(folder) / path for folder, path in db.execute(slides)),
        *(data / "models" / key for key in db.scalars(select(Model.key).where(Model.threshold.is_not(None)))),
    ]
    if missing := [path for path in paths if not path.exists()]:
        return "failed", (
            f"{len(missing)} of {counted(len(paths), 'file')} missing, such as {missing[0]}. "
            "Is this the data folder that belongs to this database?"
        )
    return "ok", f"The database names {counted(len(paths), 'file')}, and none is missing."


def _finding(name: str, check: Callable[[], Outcome]) -> Finding:
    try:
        verdict, message = check()
    except InputError as error:
        verdict, message = "failed", error.message
    except DBAPIError as error:
        verdict, message = "failed", logs.redacted(for_operator(error))
    except OSError as error:
        verdict, message = "failed", f"It cannot be used: {error.strerror}."
    return Finding(name, verdict, message)


def _in_database(check: Callable[[Session], Outcome]) -> Callable[[], Outcome]:
    def run() -> Outcome:
        with transaction(writes=False) as db:
            return check(db)

    return run


# Each stage needs the last check of the one before.
_STAGES: tuple[dict[str, Callable[[], Outcome]], ...] = (
    {"pages": _pages, "settings": _settings},
    {
        "data folder": _data_folder,
        "address": _address,
        "import and weights folders": _outside_folders,
        "mail server": _mail_server,
        "single sign-on": _single_sign_on,
        "database": _database,
    },
    {
        "administrators": _in_database(_administrators),
        "workers": _in_database(_workers),
        "jobs": _in_database(_jobs),
        "outbox": _in_database(_outbox),
        "files": _in_database(_files),
    },
)


def examine() -> Iterator[Finding]:
    for stage in _STAGES:
        findings = [_finding(name, check) for name, check in stage.items()]
        yield from findings
        if findings[-1].verdict == "failed":
            return
