"""Two files that differ by one person give populations that differ by that person, or a refusal."""

import random
from collections import Counter

import pytest

from popbench.config.dataset import DatasetConfig
from popbench.config.messages import validated
from popbench.datasets.people import columns_of, encode, read_people
from popbench.datasets.schemas import build_schema
from popbench.errors import PopbenchError

LOW, HIGH = "[0, 1000)", "[1000, inf)"
FEATURES = {
    "rent": {"bins": [0, 1000, "inf"], "missing": True},
    "job": {"values": ["1", "café", "=x", "NA", "job", '"café"', "врач"], "missing": True},
}


@pytest.fixture
def people_in(tmp_path):
    """Each person's labels, with the number of their household if there is one."""

    def read(content, features=("rent", "job"), household=None, **pins):
        path = tmp_path / "people.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        keys = {"features": {name: FEATURES[name] for name in features}, "household": household}
        dataset = validated(DatasetConfig, {"source": {"path": str(path), **pins}, **keys})
        schema = build_schema(dataset)
        people = encode(read_people(dataset.source, columns_of(schema)), dataset, schema, path)
        pairs = zip(schema.features, people.codes, strict=True)
        columns = [[feature.labels[code] for code in codes] for feature, codes in pairs]
        return list(zip(*columns, *([people.household] if household else []), strict=True))

    return read


def test_one_decimal_comma_does_not_turn_thousands_into_units(people_in):
    others = 'rent,job\n"4,822",1\n"3,317",1\n'
    assert people_in(others) == [(HIGH, "1")] * 2
    with pytest.raises(PopbenchError, match=r"'950,50'.*'4,822'.*`decimal: \",\"`"):
        people_in(others + '"950,50",1\n')
    for text in (others, others + '"950,50",1\n'):
        assert set(people_in(text, decimal=",")) == {(LOW, "1")}


def test_one_decimal_point_does_not_turn_thousands_into_units(people_in):
    others = "rent;job\n4.822;1\n"
    assert people_in(others + "950,5;1\n") == [(HIGH, "1"), (LOW, "1")]
    with pytest.raises(PopbenchError, match=r'`decimal: "\."`'):
        people_in(others + "950.5;1\n")
    with pytest.raises(PopbenchError, match=r"thousands or decimals.*`decimal: "):
        people_in(others)
    assert people_in(others, decimal=",") == [(HIGH, "1")]
    assert people_in(others, decimal={"RENT": "."}) == [(LOW, "1")]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("rents", [("950,50", "1.200,5"), ("950.50", "1,200.5")])
def test_numbers_that_can_be_read_only_one_way_need_no_pin(people_in, separator, rents):
    text = f"Rents\n\nrent{separator}job\n" + "".join(f'"{r}"{separator}1\n' for r in rents)
    assert people_in(text) == [(LOW, "1"), (HIGH, "1")]


def test_a_stray_quote_cannot_swallow_the_people_below_it(people_in):
    header, others = "rent,job,note\n", "5,1,\n5,1,\n5,1,5'11\"\n"
    assert len(people_in(header + others)) == 3
    with pytest.raises(PopbenchError, match=r"line 2: a quote.*line 5.*`multiline: true`"):
        people_in(header + '5,1,"Bob\n' + others)
    with pytest.raises(PopbenchError, match=r"line 4: a quote.*no partner"):
        people_in(header + others, multiline=True)


def test_a_cell_with_line_breaks_needs_a_pin_only_if_a_line_could_be_a_row(people_in):
    assert len(people_in('rent,job,note\n5,1,"one\ntwo, three"\n5,1,\n')) == 2
    assert len(people_in('note,rent,job\n"one\ntwo",5,1\n,5,1\n', multiline=True)) == 2


def test_a_row_that_looks_like_a_header_does_not_hide_those_above_it(people_in):
    above, below = "job,note\n1,a\n1,b\n", "1,5\n1,6\n"
    assert len(people_in(above + "\n" + below, ["job"])) == 4
    with pytest.raises(PopbenchError, match=r"lines 1 and 5 both name.*`header_line: 5`"):
        people_in(above + "\njob,x\n" + below, ["job"])
    assert len(people_in(above + "\njob,x\n" + below, ["job"], header_line=1)) == 5


def test_the_header_alone_settles_the_separator(people_in):
    assert people_in("job;a,b\n1;x,y,z\n", ["job"]) == [("1",)]
    assert people_in("job\n1\n", ["job"], separator="tab") == [("1",)]


def test_an_irregular_row_does_not_change_how_quotes_are_read_elsewhere(people_in):
    others = 'job,rent\n "café",5\n'
    assert people_in(others) == people_in(others + "1,5,\n")[:1] == [(LOW, "café")]


def test_an_irregular_row_does_not_decide_whether_a_repeated_header_is_a_person(people_in):
    others = 'job,note\n1,a\n"job","note"\n1,b\n'
    assert len(people_in(others, ["job"])) == len(people_in(others + "1,c,\n", ["job"])) - 1 == 2


def test_the_last_row_is_read_like_any_other(people_in):
    others = 'rent,job\n5,1\n"", \n'
    assert people_in(others) == people_in(others + "5,1\n")[:-1]


def test_the_encoding_is_settled_by_the_first_letter_or_a_pin(people_in):
    long_row = "5,1," + "語" * 900 + "\n"
    assert len(people_in(("rent,job,note\n" + long_row).encode("utf-16-le"))) == 1
    unmarked = ("語,rent,job\n" + "a,5,1\n" * 50).encode("utf-16-le")
    with pytest.raises(PopbenchError, match='`encoding: "utf-16-le"`'):
        people_in(unmarked)
    assert len(people_in(unmarked, encoding="utf-16-le")) == 50


def test_another_code_page_is_read_once_it_is_pinned(people_in):
    russian = "rent,job\n5,врач\n".encode("cp1251")
    with pytest.raises(PopbenchError, match=r'line 2: the encoding.*`encoding: "cp1251"`'):
        people_in(russian)
    with pytest.raises(PopbenchError, match="is not utf-8 text"):
        people_in(russian, encoding="utf-8")
    assert people_in(russian, encoding="cp1251") == [(LOW, "врач")]


def test_a_row_in_another_code_page_does_not_change_how_others_are_read(people_in):
    others = "rent,job,note\n5,café,\n".encode("cp1252")
    extra = ("5,1," + "врач городской больницы " * 20).encode("cp1251")
    assert people_in(others + extra) == [*people_in(others), (LOW, "1")]


def test_a_code_with_and_without_zeros_is_refused_with_the_key(people_in):
    both = "rent,job\n5,01\n5,1\n"
    with pytest.raises(PopbenchError, match="`ignore_leading_zeros: true`"):
        people_in(both)
    assert people_in(both, ignore_leading_zeros=True) == [(LOW, "1")] * 2


@pytest.mark.parametrize(
    "pins",
    [
        {"decimal": ";"},
        {"decimal": {"rnet": ","}},
        {"separator": "ab"},
        {"encoding": "hex"},
        {"header_line": 0},
        {"sheet": ""},
    ],
)
def test_a_faulty_pin_is_named(people_in, pins):
    with pytest.raises(PopbenchError, match=next(iter(pins))):
        people_in("rent,job\n5,1\n", **pins)


# Each file takes a few spellings of each column, and its extra person may take any.
SPELLINGS = {
    "rent": ["5", "1200", '"4,822"', "4.822", '"950,50"', "950.5", '"1.200,5"', "1 200", "", "NA"],
    "job": ["1", "01", "1.0", "café", ' "café"', '  "café"', "'=x", "job", '"job"', "NA", "", '""'],
    "note": ["", "x", "note", "7", '"Bob', "5'11\"", '"a\nb"', '"a\n5,1,b"', '"""', "a;b;c", "\0"],
    "home": ["7", "7.0", "07", ' "7"', '"7"', "8", "home"],
}
PINS = [{}, {}, {}, {"decimal": ","}, {"decimal": "."}, {"multiline": True}, {"header_line": 1}]


def random_neighbours(rng):
    """A file, the same with one more row, and the settings for both."""
    names = rng.sample(list(SPELLINGS), rng.randint(2, 4))
    features = [name for name in FEATURES if name in names] or ["job"]
    names += [name for name in features if name not in names]
    separator, row_names = rng.choice(",,,;\t "), rng.random() < 0.15

    def row(spellings):
        fields = [f'"{rng.randrange(999)}"'] * row_names + [rng.choice(spellings[n]) for n in names]
        text = separator.join(fields) + rng.choice([""] * 6 + [separator, " "]) + "\n"
        return text.encode(rng.choice(["utf-8", "cp1252"]))

    usual = {name: rng.sample(SPELLINGS[name], rng.randint(1, 2)) for name in names}
    rows = [rng.choice([b""] * 7 + [b"\n"]) + row(usual) for _ in range(rng.randint(2, 5))]
    odd = rng.sample(names, rng.randint(1, 2))
    at, extra = rng.randint(0, len(rows)), row(usual | {name: SPELLINGS[name] for name in odd})
    pins = rng.choice(PINS)
    title = "" if "header_line" in pins else rng.choice(["", "", "Rents by job\n\n"])
    head = (title + separator.join(names) + "\n").encode()
    household = {"column": "home"} if "home" in names else None
    settings = {"features": features, "household": household, **pins}
    return head + b"".join(rows), head + b"".join([*rows[:at], extra, *rows[at:]]), settings


def households(people):
    members = {}
    for *labels, home in people:
        members.setdefault(home, []).append(labels)
    return sorted(members.values())


def differ_by_one_person(fewer, more, has_households):
    arranged = households if has_households else Counter
    candidates = [more, *(more[:at] + more[at + 1 :] for at in range(len(more)))]
    return any(arranged(rest) == arranged(fewer) for rest in candidates)


@pytest.mark.parametrize("seed", range(2))
def test_one_more_row_changes_nobody_else(people_in, seed):
    rng, both_read = random.Random(seed), 0
    for _ in range(400):
        fewer, more, settings = random_neighbours(rng)
        try:
            populations = people_in(fewer, **settings), people_in(more, **settings)
        except PopbenchError:
            continue
        both_read += 1
        assert differ_by_one_person(*populations, settings["household"]), (fewer, more, settings)
    assert both_read > 80
