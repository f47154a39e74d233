import csv
import io
import json
import sys

import pytest

from mitostudy.cli import main
from mitostudy.core.database import transaction
from mitostudy.slides.tables import Case
from results.hand_worked import HE, PHH3, both_phases, frozen, result_of
from support.cases import make_cases
from support.studies import make_study

on_both_databases = pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])


def exported(study):
    return csv.DictReader(io.StringIO(study.organiser.get(f"{study.api}/annotations?format=csv").text))


@pytest.fixture
def analyze_export(tmp_path, monkeypatch, capsys):
    def run(study, *arguments, query="format=csv"):
        (tmp_path / "marks.csv").write_bytes(study.organiser.get(f"{study.api}/annotations?{query}").content)
        monkeypatch.setattr(sys, "argv", ["mitostudy", "analyze", str(tmp_path / "marks.csv"), "--json", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        assert not ended.value.code
        return json.loads(capsys.readouterr().out)

    return run


def figures(result):
    return {part: result[part] for part in ("input_digest", "settings", "phases", "comparisons")}


@on_both_databases
def test_the_workers_figures_are_those_of_analyze_on_the_export(organiser, time, analyze_export, tmp_path):
    study = both_phases(organiser, time, margin=True)
    label_set = frozen(study, "reference", phase=PHH3)
    reference = organiser.get(f"/api/v1/label-sets/{label_set['id']}/annotations?format=csv")
    (tmp_path / "reference.csv").write_bytes(reference.content)

    def without_case_groups(result):
        """With two cases, `analyze` takes even their ids for groups."""
        return figures(result) | {
            "phases": {name: own | {"by_case_column": []} for name, own in result["phases"].items()}
        }

    assert without_case_groups(result_of(study)) == without_case_groups(analyze_export(study))
    for query in ("format=xlsx&plane=um", "format=csv&plane=slide&unfinished=true"):
        assert analyze_export(study, query=query)["input_digest"] == result_of(study)["input_digest"]
    varied = result_of(study, radius_um=5, min_raters=1, labels=["PHH3 only"], cutoff=3, label_set_id=label_set["id"])
    arguments = ["--radius=5", "--min-raters=1", "--label=PHH3 only", "--cutoff=3"]
    by_hand = analyze_export(study, *arguments, f"--reference={tmp_path / 'reference.csv'}")
    assert without_case_groups(varied) == without_case_groups(by_hand)


def test_awkward_names_and_columns_of_cases_survive_the_export(organiser, analyze_export):
    cases = make_cases(organiser.person, 3, names=["Case 1", "case 1.", "=1+1"])
    with transaction() as db:
        for case, kind in zip(cases, ("lymphoma", "lymphoma", "melanoma"), strict=True):
            db.get_one(Case, case.id).columns = {"Condition": kind, "mpp": "high", "X": "yes"}
    study = make_study(organiser, cases, raters=2)
    for rater in study.raters:
        rater.read_all()

    result = result_of(study)
    assert list(result["areas_mm2"]) == ["=1+1", f"Case 1 (case {cases[0].id})", f"case 1. (case {cases[1].id})"]
    groups = [(group["column"], group["value"], group["n_cases"]) for group in result["phases"][HE]["by_case_column"]]
    assert groups == [("Condition of case", "lymphoma", 2), ("Condition of case", "melanoma", 1)]
    assert figures(analyze_export(study)) == figures(result)
    assert ",'=1+1," in organiser.get(f"{study.api}/annotations?format=csv").text


def test_a_crossover_is_analysed_by_condition(organiser, time):
    study = make_study(organiser, cases=1, raters=4, template="crossover")
    for _ in range(2):
        for rater in study.raters:
            rater.read_all()
        study.wait(time, days=29)

    result = result_of(study)
    assert {name: phase["n_raters"] for name, phase in result["phases"].items()} == {HE: 4, PHH3: 4}
    assert set(result["comparisons"][0]["change_by_arm"]) == {f"{HE} first", f"{PHH3} first"}
    assert result["study"]["fixed_order"] is False
    read_second = {(row["rater"], row["phase"]) for row in exported(study) if row["period"] == "2"}
    assert {(own["rater"], own["before_phase"]) for own in result["study"]["washouts"]} == read_second
    assert {phase for _, phase in read_second} == {HE, PHH3}
