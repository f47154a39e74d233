import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from agreement.plain import synthetic, table
from mitostudy.agreement import Deviation, ReadEffort, Settings, StudyContext, Washout, analyze
from mitostudy.agreement.report import drawing, report_body, report_files
from mitostudy.agreement.report.blocks import Figure
from mitostudy.exchange.tables import parse_table

NAME = "=<b>$\\x$</b>"
STUDY = StudyContext(
    title="<i>Title</i>",
    notice="Synthetic tissue, simulated raters",
    primary=Settings(),
    flow=(("Raters invited", 7),),
    washouts=(Washout("r1", "2", 26.5, 28), Washout("r2", "2", 31, 28)),
    viewer_aids={"1": (), "2": ("PHH3 overlay",)},
    deviations=(Deviation("2026-03-01", "Washout shortened", "<script>leave</script>"),),
    exposures={"r3": "chose the hotspots"},
    fixed_order=True,
    efforts=(ReadEffort("1", "r1", "c0", 90, 0.5), ReadEffort("1", "r1", "c1", 210, None)),
)


@pytest.fixture(autouse=True, scope="module")
def small_pictures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "PNG_DPI", 30)
        yield


@pytest.fixture(scope="module")
def analysis():
    rows = [(phase, NAME if rater == "r0" else rater, *rest) for phase, rater, *rest in synthetic(1, field=300)]
    return analyze(table(rows), Settings(radius_um=6, min_raters=2, cutoff=5), STUDY)


@pytest.fixture(scope="module")
def made(analysis):
    return report_files(analysis)


def body(analysis):
    return report_body(analysis, "/files/".__add__)


def test_the_body_needs_no_inline_style_or_script_and_links_only_to_files_that_exist(analysis, made):
    page = body(analysis)
    assert not re.search(r"<style|<script|<b>|\sstyle=|\son\w+=", page)
    assert set(re.findall(r'"/files/([^"]+)"', page)) == {name for name in made if "/" in name}


def test_the_html_file_is_self_contained(made):
    page = made["report.html"].decode()
    assert {
        address[:1] + address[1:5] * (address[0] != "#") for address in re.findall(r'(?:src|href)="([^"]+)', page)
    } == {"data:", "#"}
    assert page.count("<img") == 7
    assert "<h1>&lt;i&gt;Title" in page


def test_figures_carry_the_notice_and_names_as_text_and_no_styles(made):
    for name in (name for name in made if name.endswith(".svg")):
        assert b"style=" not in made[name] and b"<style" not in made[name]
        assert f"{STUDY.notice} · Exploratory settings" in ElementTree.fromstring(made[name]).itertext()
        assert made[name.replace(".svg", ".png")].startswith(b"\x89PNG")


def test_the_report_states_its_settings_and_the_conduct_of_the_study(analysis):
    page = body(analysis)
    for statement in (
        "Exploratory analysis",
        "at most 6 µm apart",
        "k was fixed at 2",
        "The washout lasted 26.5 to 31 days",
        "2: PHH3 overlay.",
        "&lt;script&gt;leave",
        "chose the hotspots",
        "Raters invited",
        "Every rater met the phases in the same order",
        analysis.input_digest,
    ):
        assert statement in page
    crossover = replace(analysis, role="primary", study=replace(STUDY, fixed_order=False, deviations=()))
    for statement in ("Primary analysis", "Results are by condition", "There was no deviation"):
        assert statement in body(crossover)


def test_csv_and_xlsx_hold_the_results_at_full_precision(analysis, made):
    for name in ("tables/raters.csv", "tables.xlsx"):
        rows = parse_table(made[name], name, {"rater": (), "matched": (), "f1": ()})
        assert rows.texts("rater")[0] == NAME
        assert rows.numbers("f1")[0] == pytest.approx(analysis.phases["1"].raters[NAME].f1, abs=1e-14)
    effort = parse_table(made["tables/effort.csv"], "effort", {"median minutes": (), "lowest coverage": ()})
    assert (effort.numbers("median minutes")[0], effort.numbers("lowest coverage")[0]) == (2.5, 50)


@pytest.mark.parametrize(
    ("rows", "statement"),
    [
        (synthetic(1, raters=1), "not defined, because no case was finished by two raters"),
        (synthetic(1, raters=2, cases=1, phases="1"), "it takes at least two cases"),
        (synthetic(1, cells=0), "not defined, because all counts are the same"),
        ([row for row in synthetic(1) if (row[0] == "1") == (row[1] < "r3")], "no read is in both phases"),
        ([("1", "a", "c", 5, 5), ("1", "b", "c")], "because the ratio is 0/0"),
        ([], "No read is finished"),
    ],
)
def test_a_study_with_gaps_gets_a_report_that_says_what_is_not_defined(rows, statement):
    made = report_files(analyze(table(rows, "12"), Settings(cutoff=3)))
    assert statement in made["report.html"].decode()
    assert not re.search(r"\b(nan|None|inf)\b", re.sub(r'src="[^"]+"', "", made["report.html"].decode()))


@pytest.mark.parametrize(("raters", "shown"), [("ab", ">a, b<"), ("abcde", ">a and 4 more<")])
def test_raters_with_equal_scores_share_one_name_on_the_plot(raters, shown):
    analysis = analyze(table([("1", rater, "c", 5, 5) for rater in raters]))
    assert shown in drawing.draw(Figure("precision_recall", "", ""), analysis)[0].decode()
