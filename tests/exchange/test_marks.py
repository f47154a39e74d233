import pytest

from mitostudy.errors import InputError
from mitostudy.exchange.marks import CaseInfo, MarkRow, Marks, read_label_set, read_marks

HEADER = "phase,rater,case,x,y"


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "marks.csv").write_text("\n".join(lines), "utf-8")
        return tmp_path / "marks.csv"

    return save


def test_a_row_without_a_position_is_a_read_without_marks(saved):
    marks = read_marks(saved(HEADER, "1,a,c2,3,4", "1,b,c10,,"), 0.25)
    assert (marks.cases, marks.case_xy.tolist()) == (("c2", "c10"), [[3, 4]])
    assert marks.finished.tolist() == [[[True, False], [False, True]]]


def test_a_file_and_rows_in_memory_have_one_digest_in_any_order(saved):
    rows = [MarkRow("late", "b", "c", 1, 2, "PHH3 only", False), MarkRow("early", "a", "c")]
    marks = Marks.from_rows(rows, {"c": CaseInfo(0.25, 0.5, 2)})
    lines = [f"{HEADER},label,mpp_x,mpp_y,area_mm2", "early,a,c,,,,0.25,0.5,2", "late,b,c,1,2,PHH3 only,,,"]
    assert read_marks(saved(*lines)).digest() == marks.digest()
    assert read_marks(saved(*lines, "late,a,c,,")).digest() != marks.digest()


def test_the_counts_column_overrides_the_default_labels(saved):
    lines = ["1,a,c,1,1,phh3-only,", "1,a,c,2,2,PHH3 only,TRUE", "1,a,c,3,3,unsure,0", "1,a,c,4,4,,"]
    assert read_marks(saved(f"{HEADER},label,counts", *lines), 1).counts.tolist() == [False, True, False, True]


def test_a_further_column_is_a_case_column_where_it_is_one(saved):
    marks = read_marks(saved(f"{HEADER},tumour,id,experience", "1,a,c,1,1,mast,1,senior", "1,b,c,2,2,,2,"), 1)
    assert (marks.case_info[0].columns, marks.experience) == ({"tumour": "mast"}, {"a": "senior"})


def test_names_that_differ_only_in_letter_case_are_one_and_that_is_said(saved):
    marks = read_marks(saved(HEADER, "1,Ann,c,1,1", "1,ann,c,2,2"), 1)
    assert (marks.raters, marks.notes) == (("Ann",), ("The rater “ann” was read as “Ann”.",))


def test_spellings_that_look_alike_are_one_name_also_in_a_case_column(saved):
    lines = ["1,Zoë A,c,,,mast cell", "1,Zoe\u0308\u00a0A,c,,,Mast  cell.", "1,b,c,,,mast cell"]
    marks = read_marks(saved(f"{HEADER},tumour", *lines), 1)
    assert (marks.raters, marks.case_info[0].columns) == (("b", "Zoë A"), {"tumour": "mast cell"})


def test_a_case_column_with_a_slip_is_not_dropped_in_silence(saved):
    marks = read_marks(saved(f"{HEADER},tumour", "1,a,c,,,mast", "1,b,c,,,most", "1,a,d,,,mast", "1,a,e,,,mast"), 1)
    assert "no results by “tumour”, because case c has" in marks.notes[0]


def test_phases_go_by_their_numbers_else_as_they_appear_or_as_asked(saved):
    assert read_marks(saved(HEADER, "P10,a,c,,", "P2,a,c,,"), 1).phases == ("P2", "P10")
    path = saved(HEADER, "unaided,a,c,,", "assisted,a,c,,")
    assert read_marks(path, 1).phases == ("unaided", "assisted")
    assert read_marks(path, 1, ["assisted"]).phases == ("assisted", "unaided")


def test_a_crossover_is_read_by_condition(saved):
    marks = read_marks(saved(f"{HEADER},condition", "1,a,c,,,HE", "2,a,c,1,1,IHC", "1,b,c,2,2,IHC", "2,b,c,,,HE"), 1)
    assert [marks.phases[code] for code in marks.phase] == ["IHC", "IHC"]


def test_a_repeated_mark_is_kept_and_said(saved):
    marks = read_marks(saved(HEADER, "1,a,c,5,5", "1,b,c,5,5", "2,a,c,5,5", "1,a,d,,", "1,a,d,,", "1,a,c,5.0,5"), 1)
    assert len(marks) == 4
    assert len(marks.notes) == 1 and "exactly: 1, the first in row 7" in marks.notes[0]


def test_several_images_under_one_case_name_are_said(saved):
    header = "phase,rater,slide,roi,x,y"
    assert "several values of “slide”" in read_marks(saved(header, "1,a,s1,1,5,5", "1,a,s2,1,9,9"), 1).notes[0]
    assert read_marks(saved(header, "1,a,s1,1,5,5", "1,a,s1,2,9,9"), 1).notes == ()


@pytest.mark.parametrize(
    ("lines", "mpp", "message"),
    [
        ([HEADER, "1,a,c,1,1"], None, "no resolution for case c"),
        ([HEADER, "1,a,c,1,1"], 352.8, "352.8 µm/px is not plausible"),
        ([f"{HEADER},mpp", "1,a,c,1,1,0"], 0.25, "row 2: 0 µm/px"),
        ([f"{HEADER},mpp", "1,a,c,1,1,0.25", "1,b,c,1,1,0.5"], None, "row 3: mpp is 0.5, but"),
        ([f"{HEADER},counts", "1,a,c,1,1,12"], 1, "row 2: counts is “12”"),
        ([HEADER, "1,a,c,1,"], 1, "row 2: y is empty"),
        ([HEADER, "1,,c,1,1"], 1, "row 2: rater is empty"),
        ([HEADER, "1,a,c,1e30,1"], 1, "outside any slide"),
        ([HEADER, *["1,a,c,0.3,0.9"] * 10], 1, "Give them in pixels"),
        ([HEADER], 1, "no rows"),
    ],
)
def test_a_wrong_table_is_refused_with_the_row_and_the_cause(saved, lines, mpp, message):
    with pytest.raises(InputError, match=message):
        read_marks(saved(*lines), mpp)


def test_a_label_set_keeps_its_empty_cases(saved):
    points = read_label_set(saved("case,x,y,label", "a,1,2,", "b,,,", "c,5,5,PHH3 only")).points
    assert {case: xy.tolist() for case, xy in points.items()} == {"a": [[1, 2]], "b": [], "c": []}
