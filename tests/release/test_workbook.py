import openpyxl
import pandas as pd
import pytest
from offices import DATASET, read, release, stated, write_study

from popbench.release.workbook import layout


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study()


def book():
    return openpyxl.load_workbook("out/tables.xlsx")


def words(sheet):
    return " ".join(str(value) for row in sheet.values for value in row if value is not None)


def below_headings(sheet):
    rows = list(sheet.values)
    first = next(i for i, row in enumerate(rows) if row[0] == "All regions")
    return rows[first - 1], rows[first:]


def test_the_sheets_hold_the_tables_and_the_cover_the_guarantee():
    assert release("topdown_zcdp") == 0
    sheets = book()
    assert sheets.sheetnames == [
        "About",
        "age by sex",
        "work",
        "sex by job",
        "mean and median age by sex",
    ]
    cover = words(sheets["About"])
    for text in [stated()["statement"], *stated()["unprotected"], *stated()["does_not_add_up"]]:
        assert text in cover
    assert "Not for publication" not in cover
    headings, rows = below_headings(sheets["age by sex"])
    assert headings == ("state", "county", "age", "Male", "Female", "Total")
    assert rows[-1][:3] == ("s", "04", "Total") and rows[0][2] == "0 to under 16"
    assert [n for row in rows for n in row[3:]] == list(read("out/tables/age_by_sex.csv")["count"])
    assert "People with age 16 and over" in words(sheets["work"])
    assert below_headings(sheets["work"])[0] == ("state", "job", "younger", "older", "Total")
    medians = pd.read_csv("out/tables/mean_and_median_age_by_sex.csv").median_age
    _, rows = below_headings(sheets["mean and median age by sex"])
    assert [n for row in rows for n in row[4::3]] == list(medians.astype(object).fillna("–"))


def test_titles_stand_in_for_the_names_of_features():
    age = {**DATASET["features"]["age"], "title": "Age in years"}
    write_study(features=DATASET["features"] | {"age": age}, label="Our census")
    assert release("truth") == 0
    sheets = book()
    assert sheets["About"]["A1"].value == "Our census"
    assert sheets["age by sex"]["A1"].value == "Age in years by sex"
    assert below_headings(sheets["age by sex"])[0][2] == "Age in years"
    assert "Mean and median Age in years by sex" in words(sheets["mean and median age by sex"])
    assert "age" in read("out/tables/age_by_sex.csv")


def test_text_stays_text_and_names_fit_excel():
    texts = ["=1+1", "007", "http://a.invalid", "<r>x</r>", "1e5", "{=A1}", "名"]
    names = ["About", "history", "a/b[c]", "'it's'", "x" * 40, "x" * 41, "😀" * 20]
    write_study(
        [{"name": name, "by": ["f", "g"]} for name in names],
        pd.DataFrame({"f": texts, "g": texts}),
        features={"f": {"values": texts}, "g": {"values": texts}},
        hierarchy=[],
    )
    assert release("truth") == 0
    sheets = book()
    assert len({name.casefold() for name in sheets.sheetnames}) == 1 + len(names)
    assert all(len(name.encode("utf-16-le")) <= 62 for name in sheets.sheetnames)
    assert all(cell.data_type != "f" for sheet in sheets for row in sheet for cell in row)
    headings, rows = below_headings(sheets.worksheets[1])
    assert [text.strip() for text in headings[2:-1]] == [r[1].strip() for r in rows[:-1]] == texts
    assert all("Not for publication" in words(sheet) for sheet in sheets)


@pytest.mark.parametrize(("most", "left_out"), [(300, "each county and below"), (20, "Its rows")])
def test_a_table_too_large_for_a_sheet_points_to_its_file(monkeypatch, most, left_out):
    monkeypatch.setattr(layout, "MOST_ENTRIES", most)
    assert release("independent") == 0
    text = words(book()["age by sex"])
    assert left_out in text and "tables/age_by_sex.csv" in text
    assert read("out/tables/age_by_sex.csv").level.max() == 2
