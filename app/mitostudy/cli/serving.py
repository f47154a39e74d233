"""Commands that run the server and the worker."""

import os
from pathlib import Path
from typing import Annotated

import typer

from mitostudy.errors import InputError

commands = typer.Typer()

Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The data folder, in place of MITOSTUDY_DATA.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
Host = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 lets other machines in.")]


def use_data(data: Path | None) -> None:
    """For child processes too."""
    if data:
        os.environ["MITOSTUDY_DATA"] = str(data.resolve())


def open_data(data: Path | None) -> None:
    """Settle the data folder, and bring its database up to date."""
    from mitostudy.core.migrate import migrate

    use_data(data)
    migrate()


@commands.command()
def serve(
    data: Data = None,
    port: Port = 8000,
    host: Host = "127.0.0.1",
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave jobs to `mitostudy worker`.")] = False,
) -> None:
    """Run the web server, with a worker."""
    from mitostudy.accounts import people
    from mitostudy.cli import processes
    from mitostudy.core.database import transaction

    open_data(data)
    listener = processes.listen(host, port)
    with transaction() as db:
        link = people.first_admin_link(db)
    greeting = [f"Open this link to become the first administrator. It works once:\n  {link}"] if link else []
    processes.serve(listener, greeting, with_worker=not no_worker)


def _seed_demo() -> None:
    from mitostudy.demo import sample_study
    from mitostudy.worker import JOB_KINDS

    sample_study.seed(JOB_KINDS)


@commands.command()
def demo(data: Data = None, port: Port = 8000, host: Host = "127.0.0.1") -> None:
    """Serve a sample study of synthetic tissue, kept in ./mitostudy-demo unless told otherwise."""
    from mitostudy.cli import processes
    from mitostudy.demo import visitors

    open_data(data or Path(os.environ.get("MITOSTUDY_DATA") or "mitostudy-demo"))
    is_seeded = visitors.is_seeded()
    listener = processes.listen(host, port)
    if not is_seeded:
        print("Drawing synthetic tissue and simulating raters; this happens once.", flush=True)
        processes.run_apart(_seed_demo)
    greeting = [f"{who}:\n  {link}" for who, link in visitors.sign_in_links().items()]
    processes.serve(listener, greeting, with_worker=True)


@commands.command()
def worker(
    data: Data = None,
    queue: Annotated[
        list[str] | None,
        typer.Option(help="cpu or gpu; may be repeated. Default: both, if the detectors are installed."),
    ] = None,
) -> None:
    """Run jobs and send mail."""
    from mitostudy.core.jobs import QUEUES
    from mitostudy.worker import run

    if unknown := set(queue or ()) - set(QUEUES):
        raise InputError(f"There is no queue called {unknown.pop()}. Choose from: {', '.join(QUEUES)}.")
    open_data(data)
    run(queue or ())
