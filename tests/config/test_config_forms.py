import json

import pytest

from popbench.config.loading import load_config, parse_config, read_config_file
from popbench.errors import PopbenchError

TEXT = """\
run:
  datasets: [mine]
  mechanisms: [zeros]
  seeds: 3
datasets:
  mine:
    source: {kind: table, path: people.csv}
    delta: 1e-9
    features:
      job:
        values: [café, nurse]
        missing: true
"""


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "study.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode("cp1252"),
        TEXT.replace("  ", "\t"),
        TEXT.replace(": ", ":\xa0"),
        TEXT.replace("é", "e\u0301"),
        TEXT.replace("true", "Yes").replace("3", '"3"'),
        TEXT.replace("[mine]", "mine").replace("kind: table, ", ""),
        TEXT.replace("seeds: 3", "<<: {seeds: 3, mechanisms: [mst]}"),
        f"---\n{TEXT}---\n",
        f"```yaml\n{TEXT}```\n",
        TEXT + "    hierarchy:\nmechanisms:\n  # none yet\n",
    ],
)
def test_each_form_gives_the_same_study(saved, content):
    assert load_config(saved(content)) == load_config(saved(TEXT))


def test_labels_stay_as_typed_through_json(saved):
    labels = [
        "no",
        "Yes",
        "true",
        "null",
        "010",
        "10",
        "1.10",
        "1e3",
        "12:30",
        "2020-01-31",
        "0x1F",
    ]
    text = TEXT.replace("café, nurse", ", ".join(labels))
    text += "      no: {bins: [-.inf, 010, 1e3, .inf]}\n"
    text += "    hierarchy:\n      - {column: 2020, values: [NO, 01]}\n"
    text += "      - {column: b, values: {NO: [1], 01: [1]}}\n"
    given = json.loads(json.dumps(read_config_file(saved(text)), allow_nan=False))
    assert given["datasets"]["mine"]["delta"] == 1e-9
    dataset = parse_config(given, "study.yaml").dataset("mine")
    assert dataset.features["job"].values == labels
    assert dataset.features["no"].bins == [float("-inf"), 10, 1000, float("inf")]
    assert dataset.hierarchy[1].values == {"NO": ["1"], "01": ["1"]}
    stored = json.dumps(dataset.model_dump(mode="json"), allow_nan=False)
    assert type(dataset).model_validate(json.loads(stored)) == dataset


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "sedes", "line 4: run: unknown key 'sedes'. Did you mean 'seeds'"),
        ("seeds: 3", "seeds: 3\n  seeds: 4", "line 5: 'seeds' is given twice"),
        ("seeds: 3", "seeds: 1,000", "line 4: run.seeds: needs a whole number"),
        ("seeds: 3", "seeds:", "line 4: run.seeds: has no value"),
        ("  seeds", "\tseeds", "line 4 is indented with a tab"),
        ("[zeros]", "[zero]", "line 3: There is no mechanism called 'zero'"),
        ("[zeros]", "zeros, mst", "needs brackets"),
        ("[mine]", "[mine", "line 3 is not valid YAML.*starts on line 2"),
        ("kind: table", "kind: tabel", "line 7.*Did you mean 'table'"),
        ("kind: table", "kind:table", "line 7.*space after the colon"),
        ("people.csv", r'"C:\data\people.csv"', "line 7.*Windows path"),
        ("nurse", "café", "line 11.*'café' is listed twice"),
        ("nurse", "a: b", "line 11.*quotes"),
        ("nurse", "nu\x07rse", "line 11 has an invisible"),
        ("job:", "sex:\n      job:", "line 10.*features.sex: give `values`"),
        ("delta: 1e-9", "domains:", "line 8.*has no value"),
        ("delta: 1e-9", "household: {column: job}", "line 6.*'job' has two roles"),
        ("run:", "mechanisms:\n  sample: {percent: 0}\nrun:", "line 2: mechanisms.sample.percent"),
        ("datasets:\n", "---\ndatasets:\n", "line 6: a second document"),
        (TEXT, "# nothing\n", "has no settings"),
        (TEXT, "a,b\n1,2\n", "is not a config"),
        (TEXT, "run: &a [*a]\n", "contains itself"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(saved, old, new, message):
    with pytest.raises(PopbenchError, match=f"study.yaml.*{message}"):
        load_config(saved(TEXT.replace(old, new)))


def test_a_label_that_another_reader_turned_into_false_is_refused(saved):
    given = read_config_file(saved(TEXT))
    given["datasets"]["mine"]["features"]["job"]["values"] = [False, True]
    with pytest.raises(PopbenchError, match=r"read as False\. Put quotes"):
        parse_config(given, "the config")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("{by: [job], univers: {job: nurse}}", "unknown key 'univers'. Did you mean 'universe'?"),
        ("{by: [job], priority: 0}", "priority: Input should be greater than 0"),
        ("{by: [job], universe: {job: [nurse, [a]]}}", "universe.job.1: needs text"),
        ("[job, [age]]", "tables.0.1: needs text"),
    ],
)
def test_a_fault_inside_a_table_is_the_only_one_named(saved, table, message):
    path = saved(TEXT.replace("seeds: 3", f"workloads: [{{tables: [{table}]}}]"))
    with pytest.raises(PopbenchError) as refusal:
        load_config(path)
    (line,) = str(refusal.value).splitlines()
    assert message in line
