import json
import subprocess
import sys

import pytest

from mitostudy.cli import main

MARKS = """phase,rater,case,x,y
he,a,[b]c1,100,100
he,b,[b]c1,110,100
he,c,[b]c1,100,110
he,c,[b]c1,900,900
he,a,c2,,
he,b,c2,,
"""


@pytest.fixture
def analyze(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "marks.csv").write_text(MARKS)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mitostudy", "analyze", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_json_is_alone_on_standard_output_and_a_missing_read_is_said(analyze):
    code, output, errors = analyze("marks.csv", "--mpp", "0.25", "--json")
    phase = json.loads(output)["phases"]["he"]
    assert (code, phase["f1"]["mean"], phase["consensus_count"]) == (0, pytest.approx(8 / 9), 1)
    assert phase["icc"]["2,1"] == {"value": None, "ci": None, "reason": phase["icc"]["2,1"]["reason"]}
    assert "missing and not as zero: c (c2)" in errors


def test_the_summary_shows_the_scores_also_against_a_reference(analyze, tmp_path):
    (tmp_path / "truth.csv").write_text("case,x,y\n[b]c1,900,900\n")
    code, output, _ = analyze("marks.csv", "--mpp", "0.25", "--reference", "truth.csv")
    assert code == 0
    assert "0.889 ± 0.192" in output and "0.222 ± 0.385" in output and "not defined, because" in output


def test_the_summary_says_which_labels_count_and_their_letter_case_is_free(analyze, tmp_path):
    (tmp_path / "marks.csv").write_text("phase,rater,case,x,y,label\n1,a,c,5,5,Mitosis\n1,b,c,5,5,look-alike\n")
    assert "Labels counted: look-alike, Mitosis.\nLabels not counted: none." in analyze("marks.csv", "--mpp", "1")[1]
    output = analyze("marks.csv", "--mpp", "1", "--label", "mitosis")[1]
    assert "Labels counted: Mitosis.\nLabels not counted: look-alike." in output


@pytest.mark.parametrize("step", [1, -1])
def test_a_crossover_has_no_fixed_order_and_its_change_does_not_depend_on_the_rows(analyze, tmp_path, step):
    rows = ["1,b,c,5,5,PHH3", "2,b,c,,,HE", "2,a,c,5,5,PHH3", "1,a,c,5,5,HE"][::step]
    (tmp_path / "marks.csv").write_text("\n".join(["phase,rater,case,x,y,condition", *rows]))
    result = json.loads(analyze("marks.csv", "--mpp", "1", "--json")[1])
    assert (result["comparisons"][0]["change"]["f1"]["mean"], result["study"]["fixed_order"]) == (1, False)
    turned = json.loads(analyze("marks.csv", "--mpp", "1", "--json", "--phase", "PHH3")[1])
    assert turned["comparisons"][0]["change"]["f1"]["mean"] == -1


def test_out_writes_the_report_and_clears_only_its_own_outdated_files(analyze, tmp_path):
    assert analyze("marks.csv", "--mpp", "0.25", "--cutoff", "2", "--out", "r", "--title", "Pilot")[0] == 0
    assert "<h1>Pilot</h1>" in (tmp_path / "r/report.html").read_text("utf-8")
    assert (tmp_path / "r/tables/grading.csv").exists() and (tmp_path / "r/figures/scores.png").exists()
    (tmp_path / "r/tables/mine.csv").write_text("kept")
    assert analyze("marks.csv", "--mpp", "0.25", "--min-raters", "9", "--out", "r")[0] == 0
    assert not (tmp_path / "r/tables/grading.csv").exists() and not (tmp_path / "r/figures/scores.png").exists()
    assert (tmp_path / "r/tables/mine.csv").read_text() == "kept"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["marks.csv"], "Give --mpp"),
        (["absent.csv"], "absent.csv: No such file"),
        (["marks.csv", "--mpp", "1", "--label", "typo"], "no label “typo”"),
        (["marks.csv", "--mpp", "1", "--phase", "typo"], "no phase “typo”"),
        (["marks.csv", "--mpp", "1", "--out", "marks.csv"], "marks.csv"),
    ],
)
def test_an_error_is_one_message_and_no_output(analyze, arguments, message):
    code, output, _ = analyze(*arguments, "--json")
    assert message in code
    assert output == ""


def test_the_command_line_starts_without_the_numerical_libraries():
    check = "import sys, mitostudy.cli.analysis; sys.exit(bool({'numpy', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
