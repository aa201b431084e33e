"""Every format gives the table that the same people give as plain CSV."""

import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io import statistical_reading
from popbench.io.formats import table_files
from popbench.io.parquet_reading import frame_table
from popbench.io.pins import PUBLIC, Pins
from popbench.io.tables import infer_pins, read_numbers, read_table, variables_of, write_table

PEOPLE = pd.DataFrame(
    {
        "county": ["01", "01", "02", "10"],
        "age": [34, 7, np.nan, 18],
        "job": ["café owner", "", 'the "boss"', "nurse"],
    }
)
CELLS = {"county": list(PEOPLE.county), "age": ["34", "7", "", "18"], "job": list(PEOPLE.job)}
ROWS = [list(PEOPLE), *PEOPLE.astype(object).where(PEOPLE.notna(), None).to_numpy().tolist()]


@pytest.fixture
def pyreadstat():
    return pytest.importorskip("pyreadstat")


@pytest.fixture
def workbook(tmp_path):
    pytest.importorskip("python_calamine")

    def save(hidden=(), **sheets):
        path = tmp_path / "people.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
                if name in hidden:
                    sheet.hide()
        return path

    return save


def cells(path, columns=tuple(CELLS), **pins):
    return read_table(path, columns, pins=Pins(**pins)).to_dict("list")


@pytest.mark.parametrize("kind", ["dta", "sav", "xport"])
def test_statistical_files_read_as_csv_whatever_their_name(pyreadstat, tmp_path, monkeypatch, kind):
    getattr(pyreadstat, f"write_{kind}")(PEOPLE, path := tmp_path / "people.data")
    assert cells(path) == read_table(path).to_dict("list") == CELLS
    monkeypatch.setattr(statistical_reading, "_CELLS_AT_ONCE", 9)
    assert cells(path) == CELLS
    path.write_bytes(path.read_bytes()[:-45])
    with pytest.raises(PopbenchError, match=r"people\.data is an? S.* cut off"):
        cells(path)


def test_spss_keeps_its_codes_and_gives_its_dictionary(pyreadstat, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [1, 2, 9, np.nan], "hours": [40, -8, -1, 999]}),
        path := tmp_path / "people.sav",
        column_labels={"sex": "Sex at birth"},
        variable_value_labels={"sex": {1: "Male", 2: "Female"}, "hours": {-9: "Refused"}},
        missing_ranges={"sex": [9], "hours": [{"lo": -9, "hi": -1}, 999]},
    )
    table = read_table(path, ["SEX", "hours"])
    assert table.to_dict("list") == {"SEX": ["1", "2", "9", ""], "hours": ["40", "-8", "-1", "999"]}
    sex, hours = variables_of(table).values()
    assert (sex.label, sex.value_labels) == ("Sex at birth", {"1": "Male", "2": "Female"})
    assert sex.missing == ("9",)
    assert set(hours.missing) == {"999", "-9", "-8", "-1"}
    assert hours.missing_ranges == ((-9, -1),)


def test_statas_missing_codes_stay_apart(pyreadstat, tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"pay": [1.5, "a", "b", np.nan]}),
        path := tmp_path / "people.dta",
        variable_value_labels={"pay": {"a": "Refused"}},
        missing_user_values={"pay": ["a", "b"]},
    )
    table = read_table(path)
    assert list(table["pay"]) == ["1.5", ".a", ".b", ""]
    pay = variables_of(table)["pay"]
    assert (pay.value_labels, pay.missing) == ({".a": "Refused"}, (".a", ".b"))


@pytest.mark.parametrize("version", [114, 118])
def test_statas_short_floats_and_dates(pyreadstat, tmp_path, version):
    day = pd.to_datetime(["2024-01-31"])
    frame = pd.DataFrame({"share": np.float32([0.7]), "day": day, "month": day, "quarter": day})
    dates = {"day": "td", "month": "tm", "quarter": "tq"}
    frame.to_stata(path := tmp_path / "a.dta", convert_dates=dates, version=version)
    assert read_table(path, list(frame)).iloc[0].tolist() == [
        "0.7",
        "2024-01-31",
        "2024-01",
        "2024Q1",
    ]


def test_too_many_statistical_rows_are_refused(pyreadstat, tmp_path, monkeypatch):
    pyreadstat.write_sav(PEOPLE, tmp_path / "people.sav")
    monkeypatch.setattr(limits, "ROWS", 3)
    with pytest.raises(PopbenchError, match="4 is past the limit of 3"):
        cells(tmp_path / "people.sav")


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    PEOPLE.to_stata(tmp_path / "a.dta", version=118)
    xlsxwriter.Workbook(tmp_path / "a.xlsx").close()
    for name, module in {"a.dta": "pyreadstat", "a.xlsx": "python_calamine"}.items():
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(PopbenchError, match=r'pip install "\.\[formats\]"'):
            read_table(tmp_path / name)


def test_a_sheet_reads_as_csv_below_its_title(workbook):
    path = workbook(Notes=[["Made in May"]], People=[["A\ntitle"], [], *ROWS], Empty=[])
    assert cells(path) == CELLS
    assert list(read_table(path, ["age"]).index) == [4, 5, 6, 7]
    assert infer_pins(path, ["county"]) == {"sheet": "People", "header_line": 3}


def test_the_sheet_is_never_chosen_by_its_rows(workbook):
    path = workbook(Old=ROWS[:2], New=ROWS)
    with pytest.raises(PopbenchError, match=r"several sheets.*'Old', 'New'.*`sheet: \"Old\"`"):
        cells(path)
    with pytest.raises(PopbenchError, match="--sheet"):
        infer_pins(path, ["county"])
    with pytest.raises(PopbenchError, match=r"no sheet 'Nwe'.*'New'"):
        cells(path, sheet="Nwe")
    assert cells(path, sheet="new") == CELLS
    assert cells(workbook(New=ROWS, Old=ROWS[:2], hidden=["Old"])) == CELLS


def test_a_workbooks_own_numbers_keep_their_value_under_any_decimal_mark(workbook):
    rows = [["pay", "day"], [1.234, date(2024, 1, 31)], ["1.234", datetime(2024, 1, 31, 9)]]
    path = workbook(People=rows)
    table = read_table(path, ["pay", "day"], pins=Pins(decimal={"pay": ","}))
    assert list(read_numbers(table, "pay", path)) == [1.234, 1234]
    assert list(table["day"]) == ["2024-01-31", "2024-01-31 09:00:00"]


def test_a_damaged_or_vast_workbook_is_refused(workbook):
    path = workbook(People=ROWS)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(PopbenchError, match="cut-off"):
        cells(path)
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "age")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(PopbenchError, match=r"XFD1048576.*past the limit"):
        cells(path)


@pytest.fixture
def folder(tmp_path):
    PEOPLE.to_parquet(tmp_path / "people", partition_cols=["county"], index=False)
    (tmp_path / "people" / "_SUCCESS").touch()
    (tmp_path / "people" / "county=01" / ".part.crc").write_text("sum")
    return tmp_path / "people"


def test_a_partitioned_folder_keeps_the_zeros_of_its_codes(folder):
    assert cells(folder) == read_table(folder).to_dict("list") == CELLS
    assert [file.parent.name[-2:] for file in table_files(folder)] == ["01", "02", "10"]


def test_partitions_may_be_blank_escaped_or_typed_differently(tmp_path):
    parts = {"a%2Fb": [1], "__HIVE_DEFAULT_PARTITION__": [2.0, None], "c": ["3"], "d": []}
    for name, ages in parts.items():
        (tmp_path / f"job={name}").mkdir()
        pq.write_table(pa.table({"age": ages}), tmp_path / f"job={name}" / "0.parquet")
    assert cells(tmp_path, ["job", "age"]) == {
        "job": ["", "", "a/b", "c"],
        "age": ["2", "", "1", "3"],
    }


def test_a_folder_that_is_not_one_table_is_refused(folder, monkeypatch):
    (folder / "more.csv").write_text("age\n3\n")
    with pytest.raises(PopbenchError, match=r"more\.csv is not a Parquet file"):
        cells(folder)
    PEOPLE[["age"]].to_parquet(folder / "more.csv")
    with pytest.raises(PopbenchError, match=r"Only one of.*'county'"):
        read_table(folder)
    monkeypatch.setattr(limits, "ROWS", 7)
    with pytest.raises(PopbenchError, match="8 is past the limit"):
        read_table(folder)
    (folder / "_delta_log").mkdir()
    with pytest.raises(PopbenchError, match="Delta table"):
        read_table(folder)


def test_parquet_decimals_and_months_are_spelled_as_people_do(tmp_path):
    amounts = pa.array([Decimal(0), Decimal("12.5"), Decimal(100), None], pa.decimal128(20, 10))
    months = pd.PeriodIndex(["2024-01", "1969-12", None, "2024-01"], freq="M")
    table = pa.Table.from_pandas(pd.DataFrame({"month": months})).append_column("pay", amounts)
    # As the column looks to a process in which pandas has not announced its types.
    tags = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "Q"}'}
    table = table.append_column(pa.field("quarter", pa.int64(), metadata=tags), [[216] * 4])
    pq.write_table(table, tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").to_dict("list") == {
        "month": ["2024-01", "1969-12", "", "2024-01"],
        "pay": ["0", "12.5", "100", ""],
        "quarter": ["2024Q1"] * 4,
    }


def test_a_frame_reads_as_its_parquet_file(tmp_path):
    frame = PEOPLE.assign(
        flag=[True, False, True, True],
        whole=pd.array([1, None, 3, 2**60], dtype="Int64"),
        short=np.float32([0.7, 2**24, -0.0, 1e-5]),
        kind=pd.Categorical([" a", None, "b", "a"], categories=["z", "b", "a", " a"]),
        grade=pd.Categorical([2, 1, None, 2]),
        when=pd.to_datetime(["2024-01-31 00:00", "2024-01-31 09:30", None, None]),
        day=[date(2024, 1, 31), None, None, None],
        month=pd.period_range("2024-01", periods=4, freq="M"),
        pay=[Decimal("0E-10"), Decimal("1.50"), None, Decimal(7)],
    ).set_index("county")
    frame.to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(frame_table(frame), read_table(tmp_path / "a.parquet"))
    assert list(frame_table(frame)["short"]) == ["0.7", "16777216", "0", "1e-05"]


def test_a_frame_reads_as_its_csv_file(tmp_path):
    write_table(PEOPLE.fillna({"age": 0}).astype({"age": int}), tmp_path / "a.csv")
    assert frame_table(PEOPLE.fillna({"age": 0})).to_dict("list") == cells(tmp_path / "a.csv")


def test_each_value_of_a_mixed_column_is_read_on_its_own():
    frame = pd.DataFrame({0: [True, 1, 1.0, "01", 2**60 + 1, None, pd.NA], "l": [[]] * 7})
    assert frame_table(frame).to_dict("list") == {
        "0": ["true", "1", "1", "01", str(2**60 + 1), "", ""]
    }
    with pytest.raises(PopbenchError, match="the DataFrame: column 'l' holds lists"):
        frame_table(frame, ["l"])
    bands = pd.DataFrame({"age": pd.cut([3, 20, 99], [0, 18, 65], right=False)})
    assert list(frame_table(bands)["age"]) == ["[0, 18)", "[18, 65)", ""]


R_ROWS = ['"01" 34 "café owner"', '"01" 7 NA', r'"02" NA "the \"boss\""', '"10" 18 "nurse"']
R_PLAIN = '"county" "age" "job"\n' + "".join(f"{row}\n" for row in R_ROWS)
R_DEFAULT = '"county" "age" "job"\n' + "".join(f'"{n}" {r}\n' for n, r in enumerate(R_ROWS, 1))


def with_separator(text, separator):
    return (
        text.replace(" ", separator).replace(f"é{separator}", "é ").replace(f"e{separator}", "e ")
    )


@pytest.mark.parametrize(
    "text",
    [
        R_DEFAULT,
        R_PLAIN,
        R_DEFAULT.replace("\n", "\r\n"),
        R_DEFAULT.replace("\n", " \n"),
        '"" ' + R_DEFAULT,
        *(with_separator(R_DEFAULT, separator) for separator in "\t,;"),
    ],
)
@pytest.mark.parametrize("pins", [PUBLIC, Pins()])
def test_rs_tables_read_as_csv(tmp_path, text, pins):
    (path := tmp_path / "people.txt").write_bytes(text.encode())
    assert read_table(path, list(CELLS), pins=pins).to_dict("list") == CELLS
    assert cells(path, **infer_pins(path)) == CELLS


@pytest.mark.parametrize("separator", " \t")
def test_rs_tables_without_quotes(tmp_path, separator):
    text = "county age\n1 01 34\n2 02 NA\n3 NA NA\n".replace(" ", separator)
    (path := tmp_path / "people.txt").write_text(text)
    assert cells(path, ["county", "age"]) == {"county": ["01", "02", ""], "age": ["34", "", ""]}
    assert infer_pins(path, ["county"]) == {"separator": separator, "row_names": True}


def test_na_in_quotes_is_text_to_r(tmp_path):
    (path := tmp_path / "people.txt").write_text('"a" "b"\n"NA" "x NA y"\nNA NA\n')
    assert cells(path, ["a", "b"]) == {"a": ["NA", ""], "b": ["x NA y", ""]}


def test_a_last_na_is_not_taken_for_a_trailing_separator(tmp_path):
    (path := tmp_path / "people.txt").write_text('"a" "b"\n"1" 5 NA\n')
    with pytest.raises(PopbenchError, match="`row_names: true`"):
        cells(path, ["a"])
    assert cells(path, ["a"], row_names=True) == {"a": ["5"]}


def test_decimal_commas_among_commas_are_not_taken_for_row_names(tmp_path):
    (path := tmp_path / "people.csv").write_text("id,rent\n1,950,50\n2,800,25\n3,700,10\n")
    with pytest.raises(PopbenchError, match=r"line 2 has 3 fields.*`row_names: true`"):
        cells(path, ["rent"])


@pytest.mark.parametrize(
    "text",
    [
        "0100341\n0100072\n0200701\n1000182\n",
        "01 34nurse \n01  7      \n02 70farmer\n10 18nurse \n",
        "county  age  job\n01      34   nurse\n01      7    pupil\n02      70   farm hand\n",
        "county age\n    01  34\n    01   7\n    02  70\n",
    ],
)
@pytest.mark.parametrize("columns", [None, ["county", "age"]])
def test_a_fixed_width_file_is_refused_as_what_it_is(tmp_path, text, columns):
    (path := tmp_path / "people.dat").write_text(text)
    with pytest.raises(PopbenchError, match=r"people\.dat looks like a fixed-width file"):
        read_table(path, columns)


@pytest.mark.parametrize(
    "lines",
    [["geoid", "36001", "36003", "36005"], ["cell name", "New York", "New Kent", "Red Bay"]],
)
def test_one_column_is_not_fixed_width(tmp_path, lines):
    (path := tmp_path / "cells.csv").write_text("\n".join(lines) + "\n")
    assert read_table(path).to_dict("list") == cells(path, lines[:1]) == {lines[0]: lines[1:]}
