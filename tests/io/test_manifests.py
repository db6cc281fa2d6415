import csv

import numpy as np
import openpyxl
import pytest

from custom_components.errors import UserError
from custom_components.io.files import atomic_path
from custom_components.io.listing.cases import list_cases
from custom_components.io.records import Spacing
from custom_components.io.tables import write_table
from tests.io import made

CLEAN = "input,axial_um,eye,patient,order,Site\nsub/é.png,3.87,right,007,superior_first,A b\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("3.87", "3,87"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("3.87", '"3,87"'),
        CLEAN.replace("3.87", "3.87 µm"),
        CLEAN.replace("input,axial_um,eye", "INPUT,Axial (µm),Eye"),
        "Scans of May,,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("right", "OD").replace("superior_first", "Superior first"),
        CLEAN.replace("right", "r"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/é.png").write_bytes(b"listed, not read")
    case = made.only(made.manifest(tmp_path, text), "oct")
    assert (case.path, case.problem, case.columns) == (tmp_path / "sub/é.png", None, {"Site": "A b"})
    assert (case.spacing, case.eye, case.patient, case.order) == (Spacing(3.87), "right", "007", "superior_first")


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("cp1252", ","), ("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ",")]
)
def test_each_of_excel_s_text_formats_keeps_its_letters(tmp_path, encoding, delimiter):
    text = "input,Axial (µm),Note\r\nMüller’s é.png,3.87,5 €\r\n".replace(",", delimiter)
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    case = made.only(tmp_path / "a.txt", "fundus")
    assert (case.name, case.spacing, case.columns) == ("Müller’s é.png", Spacing(3.87), {"Note": "5 €"})


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (123, "00000", "00123"),
        ("123.0", "00000", "00123"),
        (123456, "000", "123456"),
        (123, "00\\-000", "00-123"),
        (7, '"P"000', "P007"),
        ("00123", "@", "00123"),
        (1234, "#,##0.00", "1234"),
        (3.87, "00", "3.87"),
    ],
)
def test_a_workbook_s_identifier_is_as_shown_and_its_numbers_are_whole(tmp_path, value, number_format, text):
    book = openpyxl.Workbook()
    book.active.append(["input", "patient"])
    book.active.append(["a.png", value])
    book.active["B2"].number_format = number_format
    if value == "123.0":  # a number, as Java's writers store it
        book.active["B2"].data_type = "n"
    book.save(tmp_path / "list.xlsx")
    assert made.only(tmp_path / "list.xlsx", "fundus").patient == text


def test_a_workbook_is_a_manifest(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["Input", "axial_um", "patient"])
    sheet.append(["a.png", 3.87, 12])
    book.save(tmp_path / "list.xlsx")
    case = made.only(tmp_path / "list.xlsx", "fundus")
    assert (case.name, case.spacing, case.patient) == ("a.png", Spacing(3.87), "12")


def test_a_picture_whose_name_starts_like_a_remark_has_its_row(tmp_path):
    (tmp_path / "#12.png").touch()
    assert made.only(made.manifest(tmp_path, "input,eye\n# exported in May\n#12.png,"), "fundus").name == "#12.png"


def test_order_and_series_are_ordinary_columns_among_photographs(tmp_path):
    case = made.only(made.manifest(tmp_path, "input,Order,Series\na.png,7,Baseline"), "fundus")
    assert (case.problem, case.series, case.columns) == (None, None, {"Order": "7", "Series": "Baseline"})


def test_one_column_keeps_commas_in_names(tmp_path):
    assert made.only(made.manifest(tmp_path, "input\nvisit 1, left.png"), "fundus").name == "visit 1, left.png"
    assert made.only(made.manifest(tmp_path, 'input\n"a, b;c.png"'), "fundus").name == "a, b;c.png"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.png,0.00387,", "axial_um is '0.00387'"),
        ("a.png,-4,", "axial_um"),
        ("a.png,four,", "axial_um"),
        ("a.png,4,OU", "eye is 'OU'"),
        ("a.png,3,87,OD", "4 cells under 3"),
        (",4,OD", "input is blank"),
    ],
)
def test_one_bad_row_is_one_case_with_a_problem(tmp_path, row, cause):
    bad, good = list_cases(made.manifest(tmp_path, f"input,axial_um,eye\n{row}\nb.png,n/a,OS"), "fundus")
    assert "manifest.csv, row 2" in bad.problem
    assert cause in bad.problem
    assert (good.problem, good.spacing, good.eye) == (None, Spacing(), "left")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,eye\na.png,OD", "`input`"),
        (b"input,eye,Eye\na.png,OD,OS", "several columns"),
        (b'input,note\na.png,"open\nb.png,x', "quotation"),
        (b"input\n", "no photographs"),
        (b"", "empty"),
    ],
)
def test_a_manifest_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        list_cases(tmp_path / "a.csv", "fundus")


def test_options_fill_only_what_a_row_leaves_blank(tmp_path):
    path = made.manifest(tmp_path, "input,axial_um,eye\na.png,4,OS\nb.png,,")
    first, second = list_cases(path, "fundus", spacing=Spacing(2, 10), eye="right", order="inferior_first")
    assert (first.spacing, first.eye, first.order) == (Spacing(4, 10), "left", "inferior_first")
    assert (second.spacing, second.eye) == (Spacing(2, 10), "right")


def test_a_table_keeps_text_as_text_and_blanks_blank(tmp_path):
    rows = [{"a": "=1+1", "b": -0.5, "=c": "@x"}, {"a": 'é,"\n', "b": np.float32("nan"), "d": "-3"}]
    write_table(iter(rows), tmp_path / "new/a.csv")
    with (tmp_path / "new/a.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [["a", "b", "'=c", "d"], ["'=1+1", "-0.5", "'@x", ""], ['é,"\n', "", "", "-3"]]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = made.manifest(tmp_path, "old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
