import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_study import ERRORS, dataset, workload, write_study
from matplotlib.figure import Figure
from matplotlib.text import Text

from popbench.common.figures import styled
from popbench.common.style import BUILT_IN_LOOKS, mechanism_colours
from popbench.mechanisms.registry import BUILT_IN
from popbench.metrics.errors import DIFFERENCE_EDGES, histogram
from popbench.reporting.figures.catalogue import CHARTS, chart
from popbench.reporting.figures.charts import ChartAxis
from popbench.reporting.figures.drawing import NO_GUARANTEE, STYLE, draw, save
from popbench.reporting.figures.names import FIGURES
from popbench.reporting.figures.pen import set_axis
from popbench.reporting.jobs import draw_figures
from popbench.reporting.view import StudyView, cumulative, signs

QUICK = ["topdown_strict", "topdown_zcdp", "mst", "zeros"]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    sizes = [workload(queries=n, only=QUICK) for n in (100, 10_000)]
    tables = write_study(
        tmp_path_factory.mktemp("full"),
        [*ERRORS, "leaves"],
        kinds={"leaves": "topdown_zcdp"},
        errors={"leaves": lambda e, n: 0.8 * n**0.5 / e},
        datasets={"sim": dataset("Town (simulated)", simulated=True)},
        workloads=[workload(1, 20, unknown=0), workload(), *sizes],
        subgrids={"aim": ((0.125, 1.0, 3.0), 2)},
    )
    return StudyView.of(tables)


@pytest.fixture(scope="module")
def papers_grid(tmp_path_factory):
    """With long labels, and scores so small that a tick has many digits."""
    datasets = {"ny": dataset("New York, ACS 2024 (made up)", recipe="state")}
    study = {"datasets": datasets, "seeds": 2, "errors": {"mst": lambda e, n: 0.4 / e}}
    return StudyView.of(write_study(tmp_path_factory.mktemp("paper"), **study))


def drawn(view, name):
    with styled(STYLE):
        return draw(view, chart(view, name))


def text_of(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def series(panel):
    return {each.entrant.name: each for each in panel.series}


def test_the_workflow_and_the_catalogue_name_the_same_figures():
    assert tuple(CHARTS) == FIGURES


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "risk"])  # it needs attacks
def test_every_figure_carries_its_warnings(full, name):
    assert chart(full, name).panels
    text = text_of(drawn(full, name))
    assert "Simulated data" in text and "seeds" in text
    assert (NO_GUARANTEE in text) == (name != "crossover")
    assert "zeros" in text


def test_error_curves_show_the_mean_and_the_range_of_seeds(full):
    (panel,) = chart(full, "fig2").panels
    mst, aim = series(panel)["mst"], series(panel)["aim"]
    assert (mst.y.low[0], mst.y.mean[0], mst.y.high[0]) == pytest.approx((45.54, 46, 46.46))
    assert aim.x.mean == [0.125, 1, 3]


def test_each_accounting_has_its_own_tables(full):
    paper, equal = (set(series(panel)) for panel in chart(full, "accountings").panels)
    assert paper - equal == {"topdown"}
    assert equal - paper == {"topdown_strict", "topdown_zcdp", "leaves"}


def test_the_headline_has_the_best_variant_and_no_unpaid_tables(full):
    known, unknown = (set(series(panel)) for panel in chart(full, "headline").panels)
    assert known - unknown == {"leaves", "topdown_strict"}
    assert "topdown" not in known


def test_crossings_are_marked_where_the_formulas_meet(full):
    at_one = chart(full, "crossover").panels[1]
    marks = {entrant.name: size for entrant, size, _ in at_one.marks}
    assert marks == pytest.approx({"topdown_strict": 30 * 32, "topdown_zcdp": 32**2})


def test_small_regions_are_judged_against_their_own_counts(full):
    _, relative = chart(full, "by_region_size").panels
    assert series(relative)["mst"].y.mean == pytest.approx([32 / (50 * q) for q in range(1, 5)])


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(-500, 500), min_size=1), min_size=1, max_size=3))
def test_distributions_match_the_values_behind_the_histograms(by_seed):
    values = [np.array(each) for each in by_seed]
    rows = pd.DataFrame(
        {"seed": seed, **row}
        for seed, each in enumerate(values)
        for row in histogram(each, DIFFERENCE_EDGES)
    )
    for edge, shares in cumulative(rows).items():
        assert list(shares.values()) == pytest.approx([(each <= edge).mean() for each in values])
    for sign, shares in zip((-1, 0, 1), signs(rows), strict=True):
        assert list(shares.values()) == pytest.approx([(np.sign(v) == sign).mean() for v in values])


@settings(max_examples=25)
@given(
    st.sampled_from(["log", "counts", "linear"]),
    st.lists(st.just(0.0) | st.floats(1e-6, 1e9), min_size=1, max_size=4),
)
def test_every_value_is_inside_its_axis(scale, values):
    axes = Figure().add_subplot()
    set_axis(axes, "y", ChartAxis("", scale), values)
    heights = (axes.transScale + axes.transLimits).transform([(0.5, v) for v in values])[:, 1]
    assert ((heights > 0) & (heights < 1)).all()
    assert 1 <= len(axes.get_yticks()) <= 9


SPARSE = {
    "one run of exact tables on an own workload": (
        {
            "mechanisms": ["topdown"],
            "epsilons": [1000.0],
            "seeds": 1,
            "errors": {"topdown": lambda e, n: 0.0},
            "workloads": [workload(draw="own")],
            "datasets": {"flat": dataset("Flat", levels=[], regions=1)},
        },
        {"accountings", "fig2", "fig3"},
    ),
    "one synthesizer, and a dataset with no workload": (
        {"mechanisms": ["mst"], "epsilons": [1.0], "workloads": [workload(k=1, unknown=0)]},
        {"headline", "by_level", "by_region_size", "fig2", "fig3", "fig5"},
    ),
}


@pytest.mark.parametrize(("study", "supported"), SPARSE.values(), ids=SPARSE)
def test_a_sparse_study_gets_figures_or_reasons(tmp_path, study, supported):
    results = StudyView.of(write_study(tmp_path, **study)).results
    results.study["datasets"] = {"idle": dataset("Idle"), **results.study["datasets"]}
    view = StudyView(results)
    for name in FIGURES:
        text = text_of(drawn(view, name))
        assert ("Not drawn." not in text) == (name in supported), name
        assert "imulated" not in text


def test_files_are_the_same_on_every_run(full, tmp_path, monkeypatch):
    for folder, moment in (("first", "0"), ("second", "1000000")):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", moment)
        save(full, chart(full, "fig2"), tmp_path / folder, "fig2")
    assert sorted(path.name for path in (tmp_path / "first").iterdir()) == ["fig2.pdf", "fig2.png"]
    for path in (tmp_path / "first").iterdir():
        assert path.read_bytes() == (tmp_path / "second" / path.name).read_bytes()


def test_colours_are_distinct_and_do_not_depend_on_order():
    assert set(BUILT_IN_LOOKS) >= set(BUILT_IN) - {"file"}
    names = [*BUILT_IN, "mine", "topdown_zcdp_leaves", "topdown_zcdp_root", "sample_1", "sample_5"]
    colours = mechanism_colours(names)
    assert len(set(colours.values())) == len(names)
    assert colours == mechanism_colours(names[::-1])
    greys = {name for name, colour in colours.items() if colour[1:3] == colour[3:5] == colour[5:]}
    assert greys == {"exact", "zeros", "independent", "sample", "sample_1", "sample_5"}


def test_every_figure_is_written_in_both_formats(tmp_path):
    tables = write_study(tmp_path, ["topdown"], epsilons=[1.0], workloads=[workload(draw="own")])
    draw_figures(tables, tmp_path / "figures")
    names = {path.name for path in (tmp_path / "figures").iterdir()}
    assert names == {f"{name}.{ending}" for name in FIGURES for ending in ("pdf", "png")}


@pytest.mark.parametrize("name", ["fig1", "fig2", "fig3", "fig4", "fig5"])
def test_text_stays_inside_the_papers_figures(papers_grid, name):
    figure = drawn(papers_grid, name)
    inside, edges = figure.get_tightbbox(), figure.bbox_inches
    assert edges.contains(*inside.min) and edges.contains(*inside.max)
    assert not any(axes.get_title().partition("\n")[0].endswith("=") for axes in figure.axes)
