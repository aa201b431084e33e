import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io import csv_reading
from popbench.io.pins import Pins
from popbench.io.tables import read_numbers, read_table, read_text, write_table
from popbench.io.text import clean

TEXT = "county,age,job\n01,34,café\n01,7,\n02,70,NA\n1,18,nurse\n"
CELLS = {
    "county": ["01", "01", "02", "1"],
    "age": ["34", "7", "70", "18"],
    "job": ["café", "", "NA", "nurse"],
}


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


FORMS = {
    "clean": TEXT,
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", "|"),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": TEXT.replace("\n", "\r"),
    "doubled carriage returns": TEXT.replace("\n", "\r\r\n"),
    "separate accents": TEXT.replace("é", "e\u0301"),
    "gzip": gzip.compress(TEXT.encode("cp1252")),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zip": zipped(people=TEXT),
    "title": "People, by county\n\n" + TEXT,
    "title with commas above semicolons": "A, b, c\n" + TEXT.replace(",", ";"),
    "padded title": "People,,\n,,\n" + TEXT,
    "export details": "Made by:,me\nDate:,today\n\n" + TEXT,
    "comments": "# one, two\n# three\n" + TEXT,
    "group names": "Place,Person,\n" + TEXT,
    "separator line": "sep=;\n" + TEXT.replace(",", ";"),
    "code fence": f"```csv\n{TEXT}```\n",
    "empty rows": TEXT.replace("\n02", "\n\n,,\n02") + ",,\n\n",
    "row of spaces": TEXT.replace("\n02", "\n  \n02"),
    "stray spaces": TEXT.replace(",", " ,\xa0"),
    "spaces before quotes": TEXT.replace(",nurse", ', "nurse"'),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separator in the header": TEXT.replace("job\n", "job,\n"),
    "no last line end": TEXT.rstrip(),
    "two files joined": TEXT.replace("\n02", "\n\ufeffcounty,age,job\n02"),
    "codes as formulas": TEXT.replace("\n01", '\n="01"'),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "people.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("columns", [None, list(CELLS)])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(saved, form, columns):
    assert read_table(saved(FORMS[form]), columns).to_dict("list") == CELLS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (";;\n;;\n", "is empty"),
        (TEXT + "02,5", "line 6 has 2 fields.*cut off"),
        (TEXT + "02,5,a,b\n", "line 6 has 4 fields.*quotes"),
        (TEXT.replace("café", '"café'), "line 2: a quote"),
        (TEXT + "Total,129,\n", "line 6.*totals"),
        (TEXT.replace("county", "AGE").replace("age", "Age"), "no column 'county'"),
        (TEXT.replace("job", "county"), "both called 'county'"),
        (TEXT.replace("county", "conty"), "Did you mean 'conty'"),
        ("place,age,job\n01,3,county\n01,3,x\n", "no column 'county'"),
        ("<!DOCTYPE html><html></html>", "HTML"),
        (gzip.compress(TEXT.encode())[:-12], "cut-off archive"),
        (TEXT.encode("utf-16")[:-1], "UTF-16 text but is damaged"),
        (zipped(**{"[Content_Types].xml": "", "sheet": ""}), "workbook"),
        (zipped(a=TEXT, b=TEXT), "holds 2 files"),
        (bytes(range(20)) * 9, "not a text file"),
    ],
)
def test_an_unreadable_file_is_named_with_its_cause(saved, content, message):
    with pytest.raises(PopbenchError, match=f"people.csv.*{message}"):
        read_table(saved(content), ["county"])


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("врач", "cp1251"),
        ("男", "gbk"),
        ("かんごし", "cp932"),
        ("małżonka", "cp1250"),
        ("učitelka češtiny", "cp1250"),
        ("işçi", "cp1254"),
        ("café", "mac-roman"),
    ],
)
def test_another_code_page_is_refused_where_it_would_garble_a_cell(saved, word, encoding):
    path = saved(TEXT.replace("café", word).encode(encoding))
    with pytest.raises(PopbenchError, match=r"people\.csv, line 2: the encoding"):
        read_table(path, ["job"])
    assert read_table(path, ["job"], pins=Pins(encoding=encoding))["job"].iloc[0] == word


def test_another_code_page_matters_only_in_the_chosen_columns(saved):
    path = saved(TEXT.replace("café", "врач").replace("job", "работа").encode("cp1251"))
    assert list(read_table(path, ["age"])["age"]) == CELLS["age"]
    with pytest.raises(PopbenchError, match=r"no column 'работа'.*line 1: the encoding"):
        read_table(path, ["работа"])


def test_spaces_after_the_last_row_are_no_row(saved):
    assert list(read_table(saved('"a" "b"\n1 2\n3 4\n '), ["b"])["b"]) == ["2", "4"]


def test_western_words_survive_a_windows_encoding(saved):
    words = "Educação Größe Ærø cœur à £5 20\xa0€ l’été Þórður ¿qué? m²"
    assert read_text(saved(words.encode("cp1252") + "\ncafé".encode())) == words + "\ncafé"


def test_columns_come_under_the_callers_spelling(saved):
    table = read_table(saved(TEXT), ["JOB"], optional=["County", "absent"])
    assert table.to_dict("list") == {"JOB": CELLS["job"], "County": CELLS["county"]}


def test_the_index_is_the_line_in_the_file(saved):
    assert list(read_table(saved("Title\n\na,b\n1,2\n\n3,4\n")).index) == [4, 6]
    assert list(read_table(saved('a,b\n1,"x\ny"\n\n3,4\n')).index) == [2, 5]


def test_a_record_that_is_blank_in_the_chosen_columns_is_kept(saved):
    assert list(read_table(saved("a,b\n1,\n,\n2,x\n"), ["b"])["b"]) == ["", "x"]


def test_a_header_that_repeats_a_name_is_still_the_header(saved):
    table = read_table(saved("cell,cell\nA,B\nB,C\n"))
    assert table.to_numpy().tolist() == [["A", "B"], ["B", "C"]]


def test_total_is_a_value_where_other_rows_have_it(saved):
    assert len(read_table(saved("loss,age\ntotal,3\npartial,4\ntotal,5\n"))) == 3


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(PopbenchError, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(PopbenchError, match="is a folder"):
        read_table(tmp_path)


def test_parquet_reads_as_its_csv_export_would(tmp_path):
    columns = {
        "code": pa.array(["01", None, " NA "]).dictionary_encode(),
        "whole": [2019000000001.0, float("nan"), None],
        "small": pa.array([0.1, -0.0, 2], pa.float32()),
        "integer": [1, None, -3],
        "flag": [True, False, None],
        "day": pa.array([0, 86_400, None], pa.timestamp("s")),
        "nothing": pa.nulls(3),
        "lists": [[1], [], None],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "people.data", row_group_size=2)
    assert read_table(path).to_dict("list") == {
        "code": ["01", "", "NA"],
        "whole": ["2019000000001", "", ""],
        "small": ["0.1", "0", "2"],
        "integer": ["1", "", "-3"],
        "flag": ["true", "false", ""],
        "day": ["1970-01-01", "1970-01-02", ""],
        "nothing": ["", "", ""],
    }
    with pytest.raises(PopbenchError, match="holds lists"):
        read_table(path, ["LISTS"])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(PopbenchError, match="cut-off Parquet"):
        read_table(path)


def test_an_empty_parquet_file_has_no_rows(tmp_path):
    empty = pa.table({"a": pa.array([], pa.float64()), "b": pa.array([], pa.string())})
    pq.write_table(empty, tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").shape == (0, 2)


def test_too_many_rows_are_refused(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 3)
    pd.DataFrame(CELLS).to_parquet(tmp_path / "people.parquet")
    for path in (saved(TEXT), tmp_path / "people.parquet"):
        with pytest.raises(PopbenchError, match="4 is past the limit of 3"):
            read_table(path)


@pytest.mark.parametrize(
    ("separator", "texts", "numbers"),
    [
        (",", ["1.234", "-.5", "1e3", "+7", "5.", ""], [1.234, -0.5, 1000, 7, 5, np.nan]),
        (",", ["1,234", "12"], [1234, 12]),
        (",", ["1,234.5", "(3)", "4-", "−2", "１２", "$5"], [1234.5, -3, -4, -2, 12, 5]),
        (";", ["1.234,5", "1.234", "0,25"], [1234.5, 1234, 0.25]),
        (";", ["1\xa0234,5", "1,234"], [1234.5, 1.234]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        (";", ["1.234", "1.234.567"], [1234, 1234567]),
        ("\t", ["1.234", "1'000"], [1.234, 1000]),
    ],
)
def test_numbers_as_people_write_them(saved, separator, texts, numbers):
    path = saved(f"a{separator}n\n" + "".join(f'x{separator}"{text}"\n' for text in texts))
    np.testing.assert_array_equal(read_numbers(read_table(path), "n", path), numbers)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1.234", "5"], "thousands or decimals"),
        (["1,234", "5"], "thousands or decimals"),
        (["1.5", "2,5"], "mixes decimal points"),
        (["1", "inf", "NaN"], "'inf'.*2 rows, the first at line 3"),
        (["1e999"], "not a number"),
        (["10²"], "not a number"),
    ],
)
def test_doubtful_numbers_are_refused(saved, texts, message):
    path = saved("a;n\n" + "".join(f"x;{text}\n" for text in texts))
    with pytest.raises(PopbenchError, match=message):
        read_numbers(read_table(path), "n", path)


def test_formulas_are_disarmed_and_other_labels_are_untouched(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", '=HYPERLINK("x","y")']
    others = ["01", "-5", "-", "NA", "[0, 18)", "a;b", "'s-Hertogenbosch", "é"]
    write_table(pd.DataFrame({"=a": formulas + others, "n": -1}), tmp_path / "t.csv")
    with open(tmp_path / "t.csv", newline="", encoding="utf-8") as handle:
        rows = list(csv.reader(handle))
    assert rows[0] == ["'=a", "n"]
    assert rows[1:] == [[text, "-1"] for text in [*(f"'{f}" for f in formulas), *others]]


labels = st.text("=+-@'\",;|\t\n 01.aé#", max_size=6).map(clean)


@given(st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[labels] * n), min_size=1)))
def test_written_tables_read_back_unchanged(tmp_path_factory, rows):
    frame = pd.DataFrame(rows).rename(columns=lambda index: f"c{index}")
    write_table(frame, path := tmp_path_factory.mktemp("table") / "t.csv")
    assert read_table(path, list(frame)).to_dict("list") == frame.to_dict("list")


def test_numbers_are_written_as_pandas_writes_them(tmp_path):
    frame = pd.DataFrame({"a": [1.0, np.nan, 1e-9], "b": [1, 2, 3], "c": [True, False, True]})
    frame["d"] = pd.array([1, None, 3], dtype="Int64")
    frame["e"] = [None, 1, "x"]
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == frame.to_csv(index=False, lineterminator="\n")


def test_real_file_equals_pandas_reading(real_data):
    path = real_data / "nist" / "national2019.csv"
    expected = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert np.array_equal(read_table(path).to_numpy(), expected.to_numpy())


@pytest.mark.parametrize("seed", range(3))
def test_uneven_rows_across_blocks_read_as_the_csv_module_reads_them(saved, monkeypatch, seed):
    monkeypatch.setattr(csv_reading, "_BLOCK", 64)
    rng, text = np.random.default_rng(seed), "a,b,c,\n"
    cells = ["1", "é", "", '"x,y"', ' "spaced"', '"two\nlines"', '"a ""b"""']
    for row in range(300):
        ending = rng.choice(["", ",", ",,,", ", ,", "\n", "\n,,"])
        text += ",".join([str(row), *rng.choice(cells, 2)]) + ending + "\n"
    _, *rows = csv.reader(io.StringIO(text), skipinitialspace=True)
    table = read_table(saved(text), ["a", "b", "c"], pins=Pins(multiline=True))
    assert table.to_numpy().tolist() == [row[:3] for row in rows if any(row)]
