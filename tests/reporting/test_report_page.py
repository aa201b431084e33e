import shutil

import pytest
from made_up_study import dataset, workload, write_study

from popbench.errors import PopbenchError
from popbench.io.files import read_json, write_json
from popbench.reporting.figures.names import FIGURES
from popbench.reporting.jobs import draw_figures, write_claims, write_report

PLACE = "<b id=planted>Town</b> & $\\nosuch{$"
MECHANISM = "_<script>document.title='ran'</script> $x^$ {{ 7 * 7 }}"
FEATURE = '"><img id=planted src=x> $a_$ ' + "long" * 30
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A whole study's outputs, with markup in every name that a user chooses."""
    folder = tmp_path_factory.mktemp("report")
    facts = dataset(PLACE, simulated=True, features={FEATURE: 3}, levels=[FEATURE])
    tables = write_study(
        folder,
        ["topdown", "mst", MECHANISM, "zeros"],
        kinds={MECHANISM: "fusion"},
        datasets={PLACE: facts},
        workloads=[workload()],
        epsilons=[1.0],
    )
    draw_figures(tables, folder / "figures")
    write_claims(tables, tables / "claims.csv")
    summary = {
        "format_version": 1,
        "title": f"A map of {PLACE}",
        "findings": [FEATURE],
        "figures": [{"file": "map.png", "caption": FEATURE}],
        "tables": [{"caption": PLACE, "columns": [FEATURE, "n"], "rows": [[MECHANISM, "12"]]}],
    }
    write_json(folder / "map/summary.json", summary)
    shutil.copy(folder / "figures/fig2.png", folder / "map/map.png")
    study = read_json(tables / "study.json") | {"title": PLACE}
    write_report(study, tables, folder / "figures", [folder / "map"], folder / "report.html")
    return folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH: install it to test the report in a browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


def test_every_figure_is_written_in_both_formats(folder):
    names = {path.name for path in (folder / "figures").iterdir()}
    assert names == {f"{name}.{ending}" for name in FIGURES for ending in ("pdf", "png")}


def test_the_report_says_what_it_must(folder):
    page = " ".join((folder / "report.html").read_text(encoding="utf-8").split())
    for text in [
        "as confidential as the data",
        "outside the privacy guarantee, unless the study was run on public or older data",
        "Simulated data.",
        "62% below mst",
        "30% have a zero total",
        "zero: 100.0% positive: 25.0%",
        "The promise of mst.",
        "50%: 2 × column (gaussian)",
        '<div>130</div></td> <td data-column="Loose bound"><div>1,214</div>',
        "ab" * 32,
        "Not drawn. This figure needs random workloads",
    ]:
        assert text in page
    assert "<script" not in page and "<b id" not in page and "<img id" not in page


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_in_a_browser(folder, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    address = (folder / "report.html").as_uri()
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.title() == PLACE and not complaints
    assert page.eval_on_selector_all("section", "all => all.map(s => s.id)") == [
        *("answer", "figures", "accuracy", "maps", "claims", "guarantees", "provenance")
    ]
    page.get_by_text("Checksums", exact=True).click()
    assert page.get_by_text("ab" * 32).is_visible()
    page.eval_on_selector_all("details", "all => all.forEach(d => d.open = true)")
    assert page.locator("#planted, script").count() == 0
    assert f"{MECHANISM} has the least error" in page.inner_text("#answer")
    assert FEATURE in page.inner_text("#provenance") and FEATURE in page.inner_text("#maps")
    loaded = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 0 && !!i.alt)")
    assert loaded == [True] * len(FIGURES)  # one is not drawn, and one more is the map
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


def maps_only(folder, maps, out):
    study = read_json(folder / "tables/study.json") | {"datasets": {}, "mechanisms": {}}
    write_report(study, out.parent / "no_tables", out.parent / "no_figures", [maps], out)
    return out.read_text(encoding="utf-8")


def test_a_study_of_maps_needs_no_tables(folder, tmp_path):
    page = maps_only(folder, folder / "map", tmp_path / "report.html")
    assert 'id="maps"' in page and "Confidential" in page and "#answer" not in page


def test_a_newer_map_summary_is_refused_and_nothing_is_written(folder, tmp_path):
    write_json(tmp_path / "summary.json", {"format_version": 2})
    with pytest.raises(PopbenchError, match="Upgrade popbench"):
        maps_only(folder, tmp_path, tmp_path / "report.html")
    assert not (tmp_path / "report.html").exists()
