"""The report as a reader meets it: on a desk, on a phone, on paper and by keyboard."""

import shutil
import subprocess
from functools import cache

import pytest
from made_up_office import REGIONS, write_office
from made_up_study import dataset, workload, write_study

from popbench.common.figures import sheet
from popbench.errors import PopbenchError
from popbench.io.files import read_json, write_json
from popbench.reporting.jobs import write_report, write_verdicts

PLACE = "<b id=planted>Town</b> & $\\nosuch{$"
MECHANISM = "_<script>document.title='ran'</script> $x^$ {{ 7 * 7 }}"
FEATURE = '"><img id=planted src=x> $a_$ 北京 ' + "long" * 30
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
STUDIES = ["like_the_demo", "one_of_each", "markup"]


def like_the_demo(folder):
    facts = dataset("Town (simulated)", simulated=True, recipe="state")
    write_office(folder, facts=facts, more_workloads=[workload()])
    return [write_map(folder / "map", "A city")]


def one_of_each(folder):
    """One mechanism, one ε, one seed and no maps."""
    failed = {"dataset": "town", "mechanism": "aim", "reason": "out of memory"}
    write_office(folder, ["fusion"], epsilons=[1.0], seeds=1, study={"incomplete": [failed]})
    return []


def markup(folder):
    """Markup in every name that a user chooses."""
    write_office(
        folder,
        [MECHANISM],
        kinds={MECHANISM: "fusion"},
        epsilons=[1.0],
        name=PLACE,
        facts=dataset(PLACE, features={FEATURE: 3}, levels=[FEATURE]),
        tables=[FEATURE],
        regions={f"{PLACE} {name}": people for name, people in REGIONS.items()},
        study={"title": PLACE},
    )
    return [write_map(folder / "map", FEATURE)]


def version_1(folder):
    write_study(folder, ["topdown", "mst"], workloads=[workload(unknown=0)], epsilons=[1.0])
    return []


def long_ticks(folder):
    """Scores so small that a tick has many digits."""
    errors = {"mst": lambda e, n: 0.4 / e, "topdown": lambda e, n: 0.0002 / e}
    write_study(folder, ["topdown", "mst"], epsilons=[0.125, 3.0], seeds=2, errors=errors)
    return []


def too_small(folder):
    write_office(folder, ["fusion"], epsilons=[1.0], scores=lambda *place: {"large_counts": 0})
    return []


def no_guarantee(folder):
    write_office(folder, ["topdown"], epsilons=[1.0])
    return []


def write_map(folder, text):
    with sheet(folder / "map.png", (10, 3), text, "Confidential") as figure:
        for axes in figure.subplots(1, 4, sharey=True):
            axes.plot([1, 2], label="a line")
        axes.legend()
    summary = {
        "format_version": 1,
        "title": text,
        "findings": [text],
        "figures": [{"file": "map.png", "caption": text}],
        "tables": [{"caption": text, "columns": [text, "n"], "rows": [[text, "12"]]}],
    }
    write_json(folder / "summary.json", summary)
    return folder


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    @cache
    def built(name):
        folder = tmp_path_factory.mktemp(name)
        maps, tables = globals()[name](folder), folder / "tables"
        write_verdicts(tables)
        study = read_json(tables / "study.json")
        write_report(study, tables, folder / "figures", maps, folder / "report.html")
        return folder / "report.html"

    return built


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH: install it to test the report in a browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def visit(browser, report):
    page = browser.new_page()

    def opened(name, width=1280, *, unfold=False, theme="light"):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media="null", color_scheme=theme)
        page.goto(report(name).as_uri())
        if unfold:
            page.eval_on_selector_all("details", "all => all.forEach(d => d.open = true)")
        return page

    return opened


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def text_of(path):
    return " ".join(path.read_text(encoding="utf-8").split())


def test_the_first_screen_is_enough_to_act_on(visit):
    page = visit("like_the_demo")
    card = words(page, ".card")
    for text in [
        "Use fusion at ε = 3",
        "9 in 10 counts of 100 or more are within 10%",
        "A typical count by county is off by 6.9 people",
        "Weak tables: none.",
        "Weak regions: 2 of 5, namely county “Birch” and county “Ash”.",
        "Everything adds up. The 90% margins of error held only 80% of true counts of 100 or more",
        "--dataset town --workload own --mechanism fusion --epsilon 3",
    ]:
        assert text in card
    assert page.eval_on_selector(".command", "c => c.getBoundingClientRect().bottom") < 800
    assert "Confidential" in words(page, "header") and "Simulated data" in words(page, "header")


def test_the_evidence_has_the_studys_numbers(visit):
    text = words(visit("like_the_demo", unfold=True), "main")
    for expected in [
        "1 at most 74 times in 100 12 people 5 of 6",  # (1 + tanh(1/2)) / 2
        "fusion 0.125 3 3 mst 0.125 none up to 3 none up to 3",
        "language 0.125 3",
        "county Birch 300 30 6.9 ✗ 77% of 100 large counts",
        "Child 150 150 140 to 160 150 154 144 to 164",
        "900 911 ✗ 901 to 921",
        "mst 30.7 none 3% 30 a run +201 too high beyond chance",
        "topdown † 0.333 94% by up to 940 – 0",
        "0 – 100% of 38,650 10 to 24 – 93% of 900 100 or more ✗ 80% of 100 – Enclaves – 88% of 40",
        "10 to 24 900 −1.5 6.9 14 93%",
        "fusion 40 −4% 6.9 14 88% 45 of 48",
        "1,000 to 9,999 ±14 6.9",
        "holds Under the paper's accounting, in which TopDown has no guarantee.",
        "Whole population: holds. county: holds.",
        "outside the privacy guarantee, unless the study was run on public or older data",
        "30% have a zero total",
        "zero: 100.0% positive: 25.0%",
        "The promise of mst.",
        "50%: 2 × column (gaussian)",
        "112 130 1,214",
        "ab" * 32,
        "Not drawn. This figure needs random workloads",
    ]:
        assert expected in text


def test_on_own_data_the_papers_claims_are_an_appendix(report):
    papers, own = text_of(report("like_the_demo")), text_of(report("one_of_each"))
    assert papers.index('id="claims"') < papers.index('id="guarantees"')
    assert own.index('id="guarantees"') < own.index("<h2>Appendix: the paper's claims")


@pytest.mark.parametrize(
    ("name", "said", "has_command"),
    [
        ("one_of_each", "aim failed on Town: out of memory", True),
        ("version_1", "ε = 1</span>, use mst", True),
        ("too_small", "the data is too small for any sensible ε", False),
        ("no_guarantee", "Nothing can be recommended", False),
    ],
)
def test_what_a_study_lacks_is_said_first(report, name, said, has_command):
    first = text_of(report(name)).partition("<nav")[0]
    assert said in first and ("<span>release</span>" in first) == has_command


def test_users_text_stays_text_and_nothing_is_fetched(browser, report):
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address := report("markup").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.title() == PLACE and not complaints
    assert page.locator("#planted, script").count() == 0
    assert f"Use {MECHANISM} at" in page.inner_text("#answer")
    assert all(FEATURE in page.inner_text(part) for part in ("#evidence-1", "#maps", "#provenance"))
    page.close()


@pytest.mark.parametrize("name", STUDIES)
def test_on_a_phone_nothing_is_cut_off_or_tiny(visit, name):
    page = visit(name, 360, unfold=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    edges = "all => all.map(each => each.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("figure svg, pre", edges)) <= 360
    sizes = """all => all.map(text => parseFloat(getComputedStyle(text).fontSize)
        * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b))"""
    assert min(page.eval_on_selector_all(".panel text", sizes)) >= 10
    scales = page.eval_on_selector_all(".pieces svg", "all => all.map(s => s.getScreenCTM().a)")
    assert all(scale > 0.75 for scale in scales) and bool(scales) == (name != "one_of_each")


@pytest.mark.parametrize("width", [360, 780, 1280])
def test_every_table_fits(visit, width):
    page = visit("like_the_demo", width, unfold=True)
    scrolling = "all => all.filter(t => t.scrollWidth > t.clientWidth + 1).map(t => t.innerText)"
    assert page.eval_on_selector_all(".table", scrolling) == []


def test_chart_text_stays_inside_its_picture(visit):
    outside = """all => all.filter(text => {
      const a = text.getBoundingClientRect(), b = text.ownerSVGElement.getBoundingClientRect();
      return Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) > 0.5;
    }).map(text => text.textContent)"""
    assert visit("long_ticks", unfold=True).eval_on_selector_all(".panel text", outside) == []


def test_a_closed_fold_can_be_searched_and_a_linked_one_closed(visit):
    page = visit("like_the_demo")
    # A browser's search opens a closed <details>, and skips whatever has `display: none`.
    hidden = "all => all.filter(each => getComputedStyle(each).display == 'none').length"
    assert page.eval_on_selector_all(".fold", hidden) == 0
    assert page.locator("details > .fold").count() == page.locator("details").count() > 0
    page.evaluate("location.hash = 'by_level'")
    page.wait_for_selector("#by_level")
    page.get_by_text("Chart: Error on known queries by level").click()
    assert not page.is_visible("#by_level")


def test_each_claim_links_to_its_figure(visit):
    links = "rows => rows.map(row => [...row.querySelectorAll('a')].at(-1)?.hash)"
    found = visit("like_the_demo").eval_on_selector_all("#claims [open] tbody th", links)
    assert len(found) == 20 and all(found)
    assert (found[0], found[2], found[10], found[11]) == ("#fig2", "#fig1", "#fig4", "#fig5")


def test_on_paper_an_opened_fold_is_whole(visit):
    page = visit("like_the_demo", 688, unfold=True)  # A4 within the margins
    page.emulate_media(media="print")
    hidden = "all => all.filter(each => !each.checkVisibility()).length"
    assert page.eval_on_selector_all(".fold, table, figure, pre", hidden) == 0
    edges = "all => all.map(each => each.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("table, figure svg, pre", edges)) <= 688.5


@pytest.mark.parametrize("unfold", [False, True])
def test_on_paper_it_is_short_and_no_page_ends_in_a_title(visit, unfold, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("no pdftotext on PATH: install it to test the printed pages")
    page = visit("like_the_demo", unfold=unfold)
    mark = "all => all.forEach(title => title.append(' ¶'))"
    page.eval_on_selector_all("h2, h3, caption, [open] > summary, thead th:last-child", mark)
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True
    )
    pages = [each.rpartition("Confidential")[0].strip() for each in text.split("\f")[:-1]]
    assert [each[-80:] for each in pages if each.endswith("¶")] == []
    assert "popbench release" in pages[0] and "The promise of fusion." in pages[0]
    assert ("abab" in text) == unfold == ("Not printed: Checksums" not in text)
    assert unfold or len(pages) <= 18


@pytest.mark.parametrize("name", STUDIES[:2])
def test_the_keyboard_reaches_and_works_everything(visit, name):
    page = visit(name)
    page.evaluate("""() => { window.seen = []; addEventListener("focusin", ({target}) =>
        seen.push([target, getComputedStyle(target).outlineStyle])) }""")
    stops = page.locator("a:visible, summary:visible, [tabindex='0']:visible")
    for _ in range(stops.count()):
        page.keyboard.press("Tab")
    assert stops.evaluate_all("all => all.every((stop, index) => seen[index][0] === stop)")
    assert page.evaluate("seen.every(([, outline]) => outline === 'solid')")
    page.get_by_text("Checksums", exact=True).press("Enter")
    assert page.get_by_text("ab" * 32).is_visible()
    page.get_by_text("Skip to the contents").press("Enter")
    page.wait_for_selector("#contents:focus")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("#evidence-1:target")


@pytest.mark.parametrize("name", ["like_the_demo", "version_1"])
def test_every_link_and_every_mention_of_a_figure_leads_somewhere(visit, name):
    page = visit(name)
    broken = "all => all.filter(a => !document.querySelector(a.hash)).length"
    assert page.eval_on_selector_all("a", broken) == 0
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))
    page.eval_on_selector_all("a, [id^=fig] b", "all => all.forEach(each => each.remove())")
    assert "Figure" not in page.text_content("main")


CONTRASTS = """all => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => getComputedStyle(e).backgroundColor.startsWith("rgba")
    ? behind(e.parentElement) : getComputedStyle(e).backgroundColor;
  return all.map(e => light(getComputedStyle(e).color) / light(behind(e)));
}"""


def test_both_themes_have_enough_contrast(visit):
    texts = "p, a, td span, th, small, summary, code"
    assert max(visit("like_the_demo").eval_on_selector_all(texts, CONTRASTS)) < 1 / 4.5
    assert min(visit("like_the_demo", theme="dark").eval_on_selector_all(texts, CONTRASTS)) > 4.5


def maps_only(report, maps, out):
    study = read_json(report("version_1").parent / "tables/study.json")
    study |= {"datasets": {}, "mechanisms": {}}
    write_report(study, out.parent / "no_tables", out.parent / "no_figures", [maps], out)
    return out.read_text(encoding="utf-8")


def test_a_study_of_maps_needs_no_tables(report, tmp_path):
    page = maps_only(report, write_map(tmp_path, "A city"), tmp_path / "report.html")
    assert 'id="maps"' in page and "Confidential" in page and 'id="answer"' not in page


def test_a_newer_map_summary_is_refused_and_nothing_is_written(report, tmp_path):
    write_json(tmp_path / "summary.json", {"format_version": 2})
    with pytest.raises(PopbenchError, match="Upgrade popbench"):
        maps_only(report, tmp_path, tmp_path / "report.html")
    assert not (tmp_path / "report.html").exists()
