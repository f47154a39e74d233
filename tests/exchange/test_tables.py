import io
import math
import zipfile

import pytest
import xlsxwriter

from mitostudy.errors import InputError
from mitostudy.exchange import tables
from mitostudy.exchange.tables import csv_chunks, parse_table, write_xlsx

WANTED = {"case": ("image name",), "x": ()}
TEXTS = ["=1+1", "+49", "-a", "@x", "'=1", "''-", "'plain", 'a "b", c;\nd', "007", "Köln"]


def parse(text):
    return parse_table(text.encode(), "t.csv", WANTED)


def workbook(**sheets):
    file = io.BytesIO()
    write_xlsx(file, sheets)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "case,x\na,1234.5\nb,2\n",
        "\ufeffCASE; X \r\na;1234,5\r\nb;2\r\n",
        "sep=;\nMarks, all of them\n\nx;Image_Name\n1.234,5;a\n;\n2;b",
        "case\tx\ta,b,c,d,e,f,g,h\na\t1 234,5\ncase\tx\ta,b,c,d,e,f,g,h\nb\t2e0\n",
        '"case";"x";"a,b,c,d"\n"a";"1234,5"\n"b";2',
        'case, x,,\n a , "1,234.5",,\nb,+2,,,,\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    table = parse(text)
    assert (table.texts("case"), table.numbers("x").tolist()) == (["a", "b"], [1234.5, 2])


def test_further_columns_and_the_files_row_numbers_are_kept():
    table = parse("Title\n\ncase,x,Tumour type\na,1,mast\n\nb,,breast\n")
    assert (table.row_numbers, table.further) == ([4, 6], {"Tumour type": ["mast", "breast"]})
    assert math.isnan(table.numbers("x")[1])


@pytest.mark.parametrize(
    ("text", "value"),
    [("case,x\na,1.234", 1.234), ("case;x\na;1,234\nb;0,5", 1.234), ("case;x\na;1.234\nb;0,5", 1234)],
)
def test_the_rest_of_a_column_settles_what_a_separator_means(text, value):
    assert parse(text).numbers("x")[0] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case;x\na;12\nb;1,234", "row 3: x is “1,234”, which could be 1.234 or 1234"),
        ('case,x\na,"1,234"', "could be"),
        ("case,x\n\na,12px", "row 3: x is “12px”, which is not a number"),
        ("case,x\na,inf", "not a number"),
        ("case,x\na,1e999", "not a number"),
        ("case,x\na,1,5", "row 2: 3 values under 2 headings"),
        ('case,x,note\na,1,"open\nb,2,\n', "row 2: a quote"),
        ("Title\ncase,y\na,1", "no column “x”"),
        ("case,x,X\na,1,2", "2 columns “x”"),
        ("\n\n", "is empty"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse(text).numbers("x")


@pytest.mark.parametrize(("data", "message"), [(b"case,x\n\xff,1", "UTF-8"), (b"PK\x03\x04broken", "workbook")])
def test_a_file_that_is_no_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        parse_table(data, "t", WANTED)


def test_a_file_past_the_limits_is_refused(monkeypatch):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet().write("XFD1048576", 1)
    with pytest.raises(InputError, match="XFD1048576"):
        parse_table(file.getvalue(), "t", WANTED)
    monkeypatch.setattr(tables, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="larger than"):
        parse("case,x\na,1")


def test_the_one_sheet_with_the_columns_is_read():
    marks = (["case", "x"], [(7, 1.234)])
    table = parse_table(workbook(notes=(["read me"], []), marks=marks), "t.xlsx", WANTED)
    assert (table.texts("case"), table.numbers("x")[0]) == (["7"], 1.234)
    with pytest.raises(InputError, match="several sheets"):
        parse_table(workbook(one=marks, two=marks), "t.xlsx", WANTED)


def test_a_cell_merged_down_a_column_holds_for_all_its_rows():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["case", "x"])
        sheet.merge_range("B3:B4", "a")
        sheet.write_column("C3", [1, 2])
    table = parse_table(file.getvalue(), "t", WANTED)
    assert (table.texts("case"), table.row_numbers) == (["a", "a"], [3, 4])


def test_text_is_never_written_as_a_formula_and_reads_back_the_same():
    rows = [(text, -1.5) for text in TEXTS]
    as_csv, as_xlsx = b"".join(csv_chunks(["case", "x"], rows)), workbook(marks=(["case", "x"], rows))
    assert as_csv.startswith(b"case,x\r\n'=1+1,-1.5\r\n'+49,")
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(as_xlsx)).read("xl/worksheets/sheet1.xml")
    for data in (as_csv, as_xlsx):
        assert parse_table(data, "t", WANTED).texts("case") == TEXTS


def test_a_cell_is_written_alike_whatever_else_its_column_holds():
    cells = [1, 1.0, True, None, math.inf, 0.1 + 0.2, -3, "null", "1"]
    spelt = ["1", "1.0", "true", "", "", "0.30000000000000004", "-3", "null", "1"]
    for part in (slice(7), slice(7, None), slice(None)):
        text = b"".join(csv_chunks(["a", "b"], [(0, cell) for cell in cells[part]])).decode()
        assert text.splitlines()[1:] == [f"0,{field}" for field in spelt[part]]


def test_csv_is_written_as_it_is_asked_for():
    chunks = csv_chunks(["n", "yes", "none"], ((n, True, math.nan) for n in range(10**12)))
    assert (next(chunks), next(chunks)[:9]) == (b"n,yes,none\r\n", b"0,true,\r\n")
