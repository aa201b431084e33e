"""Files as offices and surveys really hand them out, in which a plain reading would mislead."""

import zipfile
from collections import Counter
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from drafts import ROWS, init, people

from popbench.cli import main
from popbench.datasets.codebooks import read_codebook

CELLS = [
    [region, sex, age, 1000]
    for region in ("north", "south", "east")
    for sex in "fm"
    for age in ("young", "middle", "old")
]
HEADER = ["region", "sex", "age_group", "n"]


@pytest.fixture
def pyreadstat():
    return pytest.importorskip("pyreadstat")


@pytest.fixture
def calamine():
    pytest.importorskip("python_calamine")


def refusal(capsys, path, *flags):
    assert main(["init", path, "--region", "region", "--out", "refused.yaml", *flags]) != 0
    assert not Path("refused.yaml").exists()
    return " ".join(capsys.readouterr().err.split())


def write_xlsx(heights):
    """Below a title that is merged too. `heights` gives the merged rows of each column."""
    with xlsxwriter.Workbook("people.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:D2", "People by region")
        sheet.write_row(3, 0, HEADER)
        for row, cells in enumerate(CELLS):
            for column, (cell, height) in enumerate(zip(cells, heights, strict=True)):
                if height == 1:
                    sheet.write(4 + row, column, cell)
                elif row % height == 0:
                    sheet.merge_range(4 + row, column, 3 + row + height, column, cell)
    return "people.xlsx"


def write_ods(heights):
    def cell(value, height=1, row=0):
        if row % height:
            return "<table:covered-table-cell/>"
        return (
            f'<table:table-cell office:value-type="string" table:number-rows-spanned="{height}">'
            f"<text:p>{value}</text:p></table:table-cell>"
        )

    rows = ["".join(map(cell, HEADER))]
    rows += ["".join(map(cell, cells, heights, [row] * 4)) for row, cells in enumerate(CELLS)]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile("people.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="People"><table:table-row table:number-rows-repeated="2">'
            "<table:table-cell/></table:table-row>"
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return "people.ods"


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
def test_a_merged_cell_belongs_to_each_of_its_rows(calamine, write):
    result = init(None, "--count", "n", path=write([6, 3, 1, 1]))
    assert np.bincount(result.population().region).tolist() == [6000] * 3
    assert Counter(result.labels("sex").tolist()) == {"f": 9000, "m": 9000}


def test_a_merged_count_is_refused_and_named(calamine, capsys):
    message = refusal(capsys, write_xlsx([1, 1, 1, 3]), "--count", "n")
    assert "the count 'n' has merged cells, the first at D5:D7" in message


def test_a_workbook_may_keep_its_parts_outside_the_usual_folder(calamine):
    with zipfile.ZipFile(write_xlsx([1] * 4)) as usual, zipfile.ZipFile("people.zip", "w") as flat:
        for name in usual.namelist():
            flat.writestr(name.removeprefix("xl/"), usual.read(name).replace(b"xl/", b""))
    assert len(init(None, "--count", "n", path="people.zip").population()) == 18_000


def test_an_area_that_spans_two_coarser_ones_is_pointed_out():
    flags = ("--region", "tract", "--region", "vtd", "--count", "n")
    rows = [[*place, sex, 500] for place in ("A1", "A2", "B2", "B3") for sex in "fm"]
    crossed = pd.DataFrame(rows, columns=["tract", "vtd", "sex", "n"])
    printed = init(crossed, *flags).printed
    assert "vtd '2' is in 2 regions of tract, 'A' and 'B'." in printed
    assert "give --region only one of them" in printed
    assert "regions of tract" not in init(crossed.drop(index=[4, 5]), *flags).printed


def incomes(code):
    rng = np.random.default_rng(0)
    amounts = rng.choice([-1, 0, 1], ROWS, p=[0.1, 0.2, 0.7]) * rng.integers(1, 95, ROWS) * 100
    return np.where(np.arange(ROWS) % 6, amounts * np.where(amounts > 0, 20, 1), code)


@pytest.mark.parametrize("code", [-10001, -19999, -60000, -4321])
def test_a_code_among_losses_is_a_value_of_its_own(code):
    result = init(people(PINCP=incomes(code)))
    assert Counter(result.labels("PINCP").tolist())[str(code)] == ROWS // 6
    assert set(result.dataset.features["PINCP"].values) == {str(code), "0"}


def test_losses_that_are_listed_by_size_are_a_range_and_a_code_in_it_is_named():
    Path("book.csv").write_text(
        'NAME,PINCP,N,7,"Income"\nVAL,PINCP,N,7,-000001,-019999,"Loss"\n'
        'VAL,PINCP,N,7,0000000,4209995,"Gain"\n'
    )
    assert read_codebook("book.csv").entry("PINCP").ranges == [(-19999, -1), (0, 4209995)]
    result = init(people(PINCP=incomes(-19999)), "--codebook", "book.csv")
    assert result.dataset.features["PINCP"].bins[0] == -19999
    assert "In PINCP, many rows have -19999" in result.warnings


@pytest.mark.parametrize(
    ("code", "label", "shown"),
    [
        ("-0009", "Not applicable", "'-0009'"),
        ("-0009", None, "'-0009'"),
        ("99999", "N/A (sampled before 2022)", "'99999'"),
        ("Unknown", None, "'Unknown'"),
        ("", None, "blank"),
    ],
)
def test_rows_with_no_region_get_a_warning(code, label, shown):
    Path("book.csv").write_text(f"column,value,label\nsex,1,\nsex,2,\nregion,{code},{label}\n")
    frame = people(region=np.resize(["00101", "00102", code], ROWS))
    warnings = init(frame, *(["--codebook", "book.csv"] if label else [])).warnings
    assert f"200 of 600 rows seem to have no region: region is {shown}," in warnings


def test_the_squares_of_a_grid_may_be_negative():
    assert "no region" not in init(people(region=np.resize(np.arange(-5, 5), ROWS))).printed


@pytest.mark.parametrize(
    ("name", "mean", "warning"),
    [
        ("v005", 1.4e6, "v005 is stored times 1,000,000"),
        ("finalwt", 1e4, "finalwt is likely stored times 10,000"),
        ("finalwt", 3e7, "finalwt is likely stored times a power of ten"),
        ("finalwt", 2500, None),
    ],
)
def test_a_weight_without_its_decimal_point_gets_a_warning(name, mean, warning):
    warnings = init(people(**{name: (np.linspace(0.2, 1.8, ROWS) * mean).round()})).warnings
    assert warning in warnings if warning else "stored times" not in warnings


def test_a_weights_description_tells_its_decimals(pyreadstat):
    labels = {"finalwt": "Final weight (two implied decimals)"}
    pyreadstat.write_dta(people(finalwt=np.arange(ROWS) + 2000), "people.dta", column_labels=labels)
    assert "finalwt is stored times 100," in init(None, path="people.dta").warnings


@pytest.mark.parametrize(
    ("kind", "first", "formats"),
    [
        ("dta", 3100, ["%tw", "%th", "%tdDD/NN/CCYY", "%-tdnn/dd/YY", "%tcDDmonCCYY_HH:MM"]),
        ("sav", 13.8e9, ["MOYR8", "QYR8", "WKYR10"]),
        ("xport", 20_000, ["YEAR4.", "MMYY7.", "YYQ6.", "MONYY7.", "WORDDATE18."]),
    ],
)
def test_dates_in_any_display_format_are_left_out(pyreadstat, kind, first, formats):
    shown = {f"c{index}": form for index, form in enumerate(formats)}
    numbers = first + np.random.default_rng(1).integers(60, size=ROWS).astype(float)
    frame = people(plain=numbers, **dict.fromkeys(shown, numbers))
    getattr(pyreadstat, f"write_{kind}")(frame, "people.data", variable_format=shown)
    result = init(None, path="people.data")
    assert set(result.dataset.features) == {"sex", "plain"}
    assert all("holds dates" in result.left_out[name] for name in shown)
    assert "c0: these are dates or times" in init(None, "--feature", "c0", path="people.data").text


def test_a_far_date_matters_only_in_a_column_that_is_used(pyreadstat, capsys):
    frame = people(stamp=np.where(np.arange(ROWS) == 7, 6.3e12, 1.363e10))
    pyreadstat.write_sav(frame, "people.sav", variable_format={"stamp": "DATETIME20"})
    for flags in ([], ["--feature", "sex"]):
        assert list(init(None, *flags, path="people.sav").dataset.features) == ["sex"]
    message = refusal(capsys, "people.sav", "--feature", "stamp")
    assert "column 'stamp' has a date outside the years 1 to 9999" in message


@pytest.mark.parametrize(
    ("name", "installed", "needed"),
    [("people.dta", "1.3.3", "pyreadstat, version 1.3.4"), ("people.xlsx", "0.10.0", "0.11")],
)
def test_a_reader_that_is_too_old_is_not_used(monkeypatch, capsys, name, installed, needed):
    people().to_stata("people.dta")
    write_xlsx([1] * 4)
    monkeypatch.setattr(metadata, "version", lambda package: installed)
    assert f"{needed} or later" in refusal(capsys, name)
