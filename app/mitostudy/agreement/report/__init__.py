"""The report of an analysis: one body for the app's page and the printed file, its figures and its tables."""

import base64
import io
import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from mitostudy.agreement.report.blocks import Figure, Section, Table
from mitostudy.agreement.report.sections import role_statement, sections
from mitostudy.agreement.results import Analysis
from mitostudy.exchange.tables import csv_chunks, write_xlsx

_FILE_LIST = "files.txt"


def stylesheet() -> str:
    """CSS for the body's classes, all under `.report`, in the app's colour variables."""
    return files(__name__).joinpath("report.css").read_text("utf-8")


def report_body(analysis: Analysis, url: Callable[[str], str]) -> str:
    """The report as an HTML fragment without a title, styles or scripts. It draws nothing, so it is quick.

    `url` turns the name of one of `report_files`, such as “figures/scores.svg”, into its address.
    """
    return _render("body.html", analysis, sections(analysis), url, downloads=True)


def report_files(analysis: Analysis) -> dict[str, bytes]:
    """By name: report.html, analysis.json, tables.xlsx, tables/*.csv, and figures/*.svg and *.png."""
    from mitostudy.agreement.report.drawing import draw  # matplotlib takes long to import

    parts = sections(analysis)
    blocks = [block for section in parts for block in section.blocks]
    made = {"analysis.json": json.dumps(analysis.to_json(), indent=2).encode()}
    for figure in (block for block in blocks if isinstance(block, Figure)):
        made[f"figures/{figure.name}.svg"], made[f"figures/{figure.name}.png"] = draw(figure, analysis)
    sheets = {block.name: block.exported() for block in blocks if isinstance(block, Table)}
    for name, (header, rows) in sheets.items():
        made[f"tables/{name}.csv"] = b"".join(csv_chunks(header, rows))
    about = [
        ("Title", analysis.study.title),
        ("Notice", analysis.study.notice),
        ("Settings", role_statement(analysis)),
        ("Input digest (SHA-256)", analysis.input_digest),
        *((block.name, block.caption) for block in blocks if isinstance(block, Table)),
    ]
    workbook = io.BytesIO()
    write_xlsx(workbook, {"about": (("Item", "Description"), [row for row in about if row[1]]), **sheets})
    made["tables.xlsx"] = workbook.getvalue()

    def embedded(name: str) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(made[name]).decode()}"

    made["report.html"] = _render("page.html", analysis, parts, embedded, downloads=False).encode()
    return made


def write_report(analysis: Analysis, folder: Path) -> Path:
    """Write `report_files` and give the report's path. What only an earlier report here had is removed."""
    made = report_files(analysis)
    listed = folder / _FILE_LIST
    outdated = set(listed.read_text("utf-8", "replace").splitlines() if listed.is_file() else ()) - set(made)
    for name, content in made.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for path in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
        if path.relative_to(folder).as_posix() in outdated:
            path.unlink()
    listed.write_text("".join(f"{name}\n" for name in sorted(made)), "utf-8")
    return folder / "report.html"


@cache
def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _render(name: str, analysis: Analysis, parts: list[Section], url: Callable[[str], str], downloads: bool) -> str:
    return _template(name).render(
        analysis=analysis, role=role_statement(analysis), sections=parts, url=url, downloads=downloads, css=stylesheet
    )
