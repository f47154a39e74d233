"""One fault run, from an empty folder to its findings."""

import random
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

from mitostudy.core import database
from mitostudy.core.migrate import migrate
from mitostudy.operations.restore import restore
from support.cases import make_cases, section
from support.clients import Client, make_person, run_jobs
from support.configuration import configured
from support.faults import checks
from support.faults.people import Organiser, Rater
from support.faults.victims import Database, Program, Web
from support.postgres import throwaway_postgres
from support.studies import make_study

SIZE = (320, 240)


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    raters: int = 50
    kills: int = 100
    webs: int = 2
    workers: int = 2
    # Means, in seconds.
    between_kills: float = 3
    between_clicks: float = 3
    # In the read that each rater finishes.
    clicks: int = 5
    analyses: bool = True
    # In place of the 20 s after which a silent worker's jobs are taken over.
    silent_after: float | None = None
    patience: float = 300


@dataclass
class Findings:
    kills: Counter = field(default_factory=Counter)
    answers: Counter = field(default_factory=Counter)
    changes: int = 0
    jobs: Counter = field(default_factory=Counter)
    jobs_interrupted: int = 0
    backups_tried: int = 0
    kills_before_backup: int = 0
    exported_rows: int = 0
    problems: list = field(default_factory=list)


def run(plan, database_kind, folder):
    """Logs, data and the backup are left in `folder`. The backup is restored to the other kind of database."""
    with throwaway_postgres(fsync=True) as server:
        server.create_database("study")
        first, second = (server.url("study"), "") if database_kind == "postgresql" else ("", server.url("study"))
        victim = Database(server, folder / "postgres.log") if first else None
        trial = _Trial(plan, folder, victim)
        try:
            with configured(folder / "data", first):
                trial.suffer()
            with configured(folder / "restored", second):
                trial.check_backup()
        finally:
            if victim:
                trial.bring_up([victim])
    return trial.findings


class _Trial:
    def __init__(self, plan, folder, postgres):
        self.plan, self.folder, self.postgres = plan, folder, postgres
        self.random, self.findings = random.Random(plan.seed), Findings()
        self.webs = [Web(folder / f"web{number}.log") for number in range(plan.webs)]
        self.workers = [
            Program(folder / f"worker{number}.log", "worker", "--queue", "cpu", silent_after=plan.silent_after)
            for number in range(plan.workers)
        ]
        self.victims = {"web": self.webs, "worker": self.workers} | ({"postgresql": [postgres]} if postgres else {})
        self.backup = Program(folder / "backup.log", "backup", folder / "backup.zip")

    def _until(self, condition, restarting):
        """Start meanwhile what is not running, as a service manager does."""
        deadline = time.monotonic() + self.plan.patience
        while time.monotonic() < deadline:
            for victim in restarting:
                if not victim.is_running():
                    victim.start()
            if condition():
                return True
            time.sleep(0.2)
        return False

    def bring_up(self, victims):
        answering = [victim for victim in victims if hasattr(victim, "answers")]
        assert self._until(lambda: all(victim.answers() for victim in answering), victims), f"See {self.folder}"

    def _set_up(self):
        migrate()
        plan, urls = self.plan, [web.url for web in self.webs]
        organiser = Client(make_person("organiser@example.org", organiser=True))
        *cases, spare = make_cases(organiser.person, 3, size=SIZE)
        self.study = study = make_study(organiser, cases, plan.raters, launch=False)
        # The phase with the overlay, for its three labels.
        [phase] = study.change_protocol(phases=study.protocol()["phases"][1:])["phases"]
        study.launch()
        reading = {"size": SIZE, "labels": len(phase["labels"]), "clicks": plan.clicks}
        self.raters = []
        for client in study.raters:
            reads = [read.removeprefix("/read/") for read in client.to_do()]
            self.raters.append(Rater(client, urls, self.random.random(), plan.between_clicks, reads=reads, **reading))
        chores = {"study": study, "case": spare, "pixels": section(*SIZE).he, "analyses": plan.analyses}
        self.people = [*self.raters, Organiser(organiser, urls, self.random.random(), plan.between_kills, **chores)]
        database.engine().dispose()

    def _acknowledged(self):
        return {read: count for rater in self.raters for read, count in rater.acknowledged.items()}

    def _is_backed_up(self):
        """Once every rater is in the read that stays open, the export no longer changes, and so can be compared."""
        if self.backup.is_running() or not all(rater.is_on_last_read for rater in self.raters):
            return False
        if (self.folder / "backup.zip").exists():
            return True
        self.findings.backups_tried += 1
        self.findings.kills_before_backup, self.before_backup = self.findings.kills.total(), self._acknowledged()
        self.backup.start()
        return False

    def _kill_at_random(self, everything):
        kinds = [kind for kind, _ in zip(list(self.victims) * self.plan.kills, range(self.plan.kills), strict=False)]
        self.random.shuffle(kinds)
        for number, kind in enumerate(kinds):
            # Until then, whatever was killed serves again.
            self.bring_up(everything)
            if number >= len(kinds) // 2:
                self._is_backed_up()
            time.sleep(self.random.expovariate(1 / self.plan.between_kills))
            victim = self.random.choice(self.victims[kind])
            self.bring_up([victim])
            victim.kill()
            self.findings.kills[kind] += 1
            with (self.folder / "kills.log").open("a") as log:
                print(time.strftime("%H:%M:%S"), kind, file=log)

    def suffer(self):
        findings, everything = self.findings, [one for some in reversed(self.victims.values()) for one in some]
        if self.postgres:
            self.bring_up([self.postgres])
        self._set_up()
        with ExitStack() as stack:
            for program in (self.backup, *self.webs, *self.workers):
                stack.callback(program.kill)
            self.bring_up(everything)
            for person in self.people:
                person.start()
            self._kill_at_random(everything)
            self.bring_up(everything)
            if not self._until(self._is_backed_up, everything):
                findings.problems.append("No backup could be taken.")
            for person in self.people:
                person.stopping.set()
            if not self._until(lambda: not any(map(threading.Thread.is_alive, self.people)), everything):
                findings.problems.append("Somebody's changes were never acknowledged.")
            self._until(checks.are_jobs_finished, everything)

        self.sent = {read: events for rater in self.raters for read, events in rater.sent.items()}
        findings.problems += [person.problem for person in self.people if person.problem]
        findings.problems += [*checks.changes(self.sent, self._acknowledged()), *checks.jobs(), *checks.images()]
        findings.answers = sum((person.answers for person in self.people), Counter())
        if findings.answers[500]:
            findings.problems.append(f"{findings.answers[500]} requests ended in a fault of the server's.")
        findings.changes = sum(self._acknowledged().values())
        findings.jobs = Counter(f"{job.kind} {job.state}" for job in checks.all_jobs() if job.attempts)
        findings.jobs_interrupted = sum(job.attempts > 1 for job in checks.all_jobs())
        self.exports = self._exports()
        findings.exported_rows = self.exports[0].count(b"\n") - 1

    def _exports(self):
        addresses = [f"{self.study.api}/annotations?format={name}" for name in ("csv", "json")]
        return [self.study.organiser.get(address).raise_for_status().content for address in addresses]

    def check_backup(self):
        if not (self.folder / "backup.zip").exists():
            return
        restore(self.folder / "backup.zip")
        wrong = [] if self._exports() == self.exports else ["The exports differ."]
        run_jobs()
        wrong += [*checks.changes(self.sent, self.before_backup), *checks.jobs(), *checks.images()]
        self.findings.problems += [f"After the restore: {problem}" for problem in wrong]
