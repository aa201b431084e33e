import json

import h3.api.basic_int as h3
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from popbench.config.heatmap import HeatmapConfig
from popbench.config.messages import validated
from popbench.errors import PopbenchError
from popbench.heatmaps.geography import hexagons
from popbench.heatmaps.inputs.reading import bounded_counts, read_map

TOTALS = {"cell": "id", "count": "n"}
POINTS = {"points": True, "lat": "y", "lon": "x", "resolution": 0}


@pytest.fixture
def read(tmp_path):
    def read(table, **settings):
        for key, text in {"table": table, **settings}.items():
            if key in ("table", "adjacency", "shapes", "cell_list"):
                (tmp_path / key).write_text(text, encoding="utf-8")
                settings[key] = str(tmp_path / key)
        return read_map(validated(HeatmapConfig, settings))

    return read


def boxes(**named):
    features = [
        {
            "id": name,
            "geometry": shapely.Polygon([(w, s), (e, s), (e, n), (w, n)]).__geo_interface__,
        }
        for name, (w, s, e, n) in named.items()
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def pairs(data):
    cells = data.geography.cells
    return {
        (cells[i], cells[j]) for i, j in np.argwhere(data.geography.adjacency.toarray()) if i < j
    }


def test_cells_are_sorted_and_keep_their_zeros(read):
    data = read("id,n\n10,1\nNA,2\n02,3\n2,4\n", **TOTALS)
    assert data.geography.cells == ["02", "2", "10", "NA"]
    assert data.truth.tolist() == [[3, 4, 1, 2]]


@pytest.mark.parametrize("header", ["from,to\n", ""])
def test_adjacency_is_symmetric_with_or_without_a_header(read, header):
    data = read("id,n\na,1\nb,2\nc,3\n", adjacency=header + "b,a\nc,c\nc,d\nd,c\n", **TOTALS)
    assert pairs(data) == {("a", "b"), ("c", "d")}
    assert data.truth.tolist() == [[1, 2, 3, 0]]
    assert "'d'" in data.notices[-1]


def test_adjacency_passes_over_other_columns_and_case(read):
    data = read("id,n\na,1\nb,2\nc,3\n", adjacency="km,from,to\n5,a,B\n6,c,b\n", **TOTALS)
    assert pairs(data) == {("a", "b"), ("b", "c")}


def test_shapes_fix_the_cells_and_mismatches_are_told(read):
    shapes = boxes(
        **{"01": (0, 0, 1, 1), "02": (1, 0, 2, 1), "03": (2, 1, 3, 2), "04": (5, 5, 6, 6)}
    )
    data = read("id,n\n1,5\n02,6\n03,7\n99,8\n", shapes=shapes, **TOTALS)
    assert data.truth.tolist() == [[5, 6, 7, 0]]
    assert pairs(data) == {("01", "02"), ("02", "03")}
    assert "'99'" in data.notices[0] and "'04'" in data.notices[1]


@pytest.mark.parametrize("seam", [180, -178])
def test_shapes_meet_across_the_antimeridian(read, seam):
    east = -180 if seam == 180 else seam
    shapes = boxes(a=(175, 0, seam, 5), b=(east, 0, -170, 5), c=(160, 0, 165, 5))
    data = read("id,n\na,1\n", shapes=shapes, **TOTALS)
    assert pairs(data) == {("a", "b")}
    left, _, right, _ = data.geography.canvas().extent
    assert right - left == 30


@pytest.mark.parametrize(("west", "east"), [(-100, 100), (-170, 170), (-180, 20), (0, 300)])
@pytest.mark.parametrize("flip", [1, -1])
def test_a_wide_shape_is_not_taken_for_one_that_crosses(read, west, east, flip):
    shapes = boxes(wide=(west, 0, east, 5 * flip), above=(5, 5 * flip, 10, 9 * flip))
    data = read("id,n\nwide,1\n", shapes=shapes, **TOTALS)
    assert pairs(data) == {("above", "wide")}
    left, _, right, _ = data.geography.canvas().extent
    assert right - left == east - west


def test_a_lone_shape_crosses_with_its_hole(read):
    shell, hole = (
        [(w, s), (e, s), (e, n), (w, n), (w, s)]
        for w, s, e, n in ((170, 0, -170, 9), (-178, 1, -176, 2))
    )
    shapes = json.dumps(
        [{"id": "a", "geometry": {"type": "Polygon", "coordinates": [shell, hole]}}]
    )
    outer, inner = read("id,n\na,1\n", shapes=shapes, **TOTALS).geography.canvas().outlines[0]
    drawn = shapely.Polygon(outer, [inner])
    assert drawn.is_valid and drawn.area == 20 * 9 - 2


def test_polygons_are_found_in_nested_collections(read):
    document = json.loads(boxes(a=(0, 0, 1, 1), b=(1, 0, 2, 1)))
    for _ in range(3):
        parts = [{"type": "Point", "coordinates": [9, 9]}, document["features"][0]["geometry"]]
        document["features"][0]["geometry"] = {"type": "GeometryCollection", "geometries": parts}
    assert pairs(read("id,n\na,1\n", shapes=json.dumps(document), **TOTALS)) == {("a", "b")}


def test_records_never_add_a_cell(read):
    data = read("id\nb\nb\nsecret\n", cell="id", cell_list="id\na\nb\n")
    assert (data.geography.cells, data.truth.tolist()) == (["a", "b"], [[0, 2]])


def test_hexagons_do_not_depend_on_the_points(read):
    one, other = read("y,x\n10,180\n10,-180\n,\n", **POINTS), read("y,x\n-90,359\n", **POINTS)
    assert one.geography.cells == other.geography.cells
    assert (
        one.truth[0, one.geography.cells.index(h3.int_to_str(h3.latlng_to_cell(10, 180, 0)))] == 2
    )
    assert np.bincount(one.geography.adjacency.sum(axis=1).astype(int))[5:].tolist() == [12, 110]


@given(st.floats(-180, 180), st.floats(-90, 89), st.floats(0.01, 1), st.integers(0, 8))
def test_the_cover_holds_every_point_of_its_box(west, south, size, resolution):
    span = size * 300 / 2.65**resolution
    north = min(south + span, 90)
    cells = hexagons.cover((west, south, (west + span + 180) % 360 - 180, north), resolution)
    lat, lon = np.meshgrid(np.linspace(south, north, 12), np.linspace(west, west + span, 12))
    assert (hexagons.bin_points(cells, lat.ravel(), lon.ravel()) >= 0).all()


def test_hexagons_tile_the_drawn_world_once():
    canvas = hexagons.hexagon_geography(hexagons.cover(hexagons.WORLD, 1), hexagons.WORLD).canvas()
    drawn = [shapely.Polygon(ring) for outline in canvas.outlines for ring in outline]
    inside = shapely.intersection(shapely.make_valid(drawn), shapely.box(*canvas.extent))
    assert shapely.area(inside).sum() == pytest.approx(360 * 180, rel=1e-3)


records = st.tuples(st.sampled_from("pqr"), st.integers(0, 1), st.integers(0, 3), st.integers(0, 9))


@given(st.lists(records, min_size=1, max_size=25), st.integers(1, 6))
def test_removing_a_person_moves_each_period_by_at_most_the_cap(rows, cap):
    def counts(rows):
        table = np.zeros((2, 4), dtype=int)
        if rows:
            person, period, cell, count = map(np.array, zip(*rows, strict=True))
            kept = bounded_counts(person, period, cell, count, cap)
            assert ((kept >= 0) & (kept <= count)).all()
            np.add.at(table, (period, cell), kept)
        return table

    gone = rows[0][0]
    own = [sum(r[3] for r in rows if r[:2] == (gone, period)) for period in (0, 1)]
    change = counts(rows) - counts([row for row in rows if row[0] != gone])
    assert np.abs(change).sum(axis=1).tolist() == np.minimum(own, cap).tolist()
    assert (counts(rows[::-1]) == counts(rows)).all()


def test_the_cap_favours_no_cell():
    person, cell = np.arange(3000).astype(str).repeat(2), np.tile([0, 1], 3000)
    kept = bounded_counts(person, cell * 0, cell, np.tile([1, 3], 3000), 1)
    assert kept[cell == 0].mean() == pytest.approx(0.25, abs=0.03)


def test_people_are_capped_in_each_period(read):
    table = "id,who,when\n" + "a,p,w1\n" * 5 + "a,p,w2\nb,q,w1\nb,q,w9\n"
    periods = {"period": "when", "periods": ["w1", "w2", "w3"]}
    data = read(table, cell="id", cell_list="id\na\nb\n", person="who", max_per_person=2, **periods)
    assert data.truth.tolist() == [[5, 1], [1, 0], [0, 0]]
    assert data.bounded.tolist() == [[2, 1], [1, 0], [0, 0]]


DATED = {**POINTS, "period": "d", "period_edges": ["2020-01-01", "2020-02-01", "2020-03-01"]}


def test_dates_fall_between_public_edges(read):
    table = "y,x,d\n0,0,01/02/2020\n0,0,2020-01-31T23:59:00Z\n0,0,29 Feb 2020\n0,0,2020-03-01\n"
    data = read(table, date_format="%d/%m/%Y", **DATED)
    assert data.periods == ["2020-01-01 to 2020-01-31", "2020-02-01 to 2020-02-29"]
    assert data.truth.sum(axis=1).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ("id,n\na,1\nb,-2\n", TOTALS, "'-2'.*line 3"),
        ("id,n\na,1\nb,\n", TOTALS, "blank.*line 3"),
        ("id,n\na,1\na,2\n", TOTALS, "has a row already"),
        ("id,n\na,1\nb,2\nTotal,3\n", TOTALS, "(?i)total"),
        ("id,n\n", TOTALS, "no rows"),
        ("id,n\na,1.5\n", {**TOTALS, "publish": 1}, "whole numbers"),
        ("id\na\n", {"cell": "id"}, "does not list the empty cells"),
        ("id,n\na,1\n", {**TOTALS, "adjacency": "p,q\nx,y\n"}, "none of the map's cells"),
        ("id,n\na,1\n", {**TOTALS, "adjacency": "p,q,r\na,a,a\n"}, "exactly two columns"),
        ("id,n\nTotal,3\na,1\nb,2\n", TOTALS, "sum of the others"),
        ("y,x,p\n0,0,Ana\n0,0,ANA.\n", {**POINTS, "person": "p", "publish": 1}, "'Ana' and 'ANA.'"),
        ("id,n\na,1\n", {**TOTALS, "shapes": "{"}, "not JSON"),
        ("id,n\na,1\n", {**TOTALS, "shapes": "[1]"}, "no list of features"),
        ("id,n\na,1\n", {**TOTALS, "shapes": '[{"properties": {"ID": 1}}]'}, "shape_id.*'ID'"),
        ("id,n\na,1\n", {**TOTALS, "shapes": '[{"id": 1, "geometry": {}}]'}, "feature 1 is not"),
        ("id,n\na,1\n", {**TOTALS, "shapes": boxes(b=(0, 0, 1, 1))}, "has 'a', the map 'b'"),
        ("y,x\n120,10\n", POINTS, "swapped"),
        ("y,x\n0,0\n", {**POINTS, "resolution": 9}, "past the limit.*bounds"),
        ("y,x\n0,0\n", {**POINTS, "bounds": [100, 40, 101, 41]}, "no point is on the map"),
        ("y,x,d\n0,0,01/02/2020\n", DATED, "date_format"),
        ("y,x,d\n0,0,a\n", {**POINTS, "period": "d"}, "periods are public"),
    ],
)
def test_faults_are_named(read, table, settings, message):
    with pytest.raises(PopbenchError, match=message):
        read(table, **settings)


def test_real_counties(real_data):
    files = {"table": "data_dir:county_population.csv", "shapes": "data_dir:counties.geojson"}
    config = HeatmapConfig(cell="geo_id", count="total_population", **files)
    data = read_map(config.located(str(real_data / "maps")))
    cells, adjacency = data.geography.cells, data.geography.adjacency
    around = {cells[i] for i in adjacency[[cells.index("11001")]].indices}
    assert around == {"24031", "24033", "51013", "51059", "51510"}  # the District of Columbia's
    assert (len(cells), data.truth[0, cells.index("01001")]) == (3221, 59947)
    assert ": 13 (" in data.notices[0] and ": 12 (" in data.notices[1]


def test_real_earthquakes(real_data):
    table = str(real_data / "maps" / "earthquakes.csv")
    data = read_map(HeatmapConfig(table=table, points=True, lat="Latitude", lon="Longitude"))
    assert (data.truth.shape, data.truth.sum()) == ((1, 2 + 120 * 7**2), 23_412)
