"""Every request here goes to a server of the test's own on 127.0.0.1."""

import importlib
import socket
from pathlib import Path

import pytest

import local_census
from popbench.config.dataset import AcsSource
from popbench.datasets.acs import download
from popbench.datasets.acs.download import fetch_person_file, verify_person_file
from popbench.datasets.acs.pums_files import STATE_CODES, person_file, zip_url
from popbench.errors import PopbenchError

CSV = b"RT,SERIALNO,ST,AGEP\n" + b"".join(b"P,2019HU%d,36,%d\n" % (i, i % 90) for i in range(9000))
PAGE = b"<!DOCTYPE html><html>Request rejected</html>"


def zipped(content=CSV, name="psam_p36.csv"):
    return local_census.zipped(content, name)


@pytest.fixture
def server(monkeypatch):
    with local_census.serving(monkeypatch) as server:
        yield server


def files_in(folder):
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]


def test_a_good_zip_is_fetched_once_into_a_cache_that_folktables_reads(server, tmp_path):
    from folktables import ACSDataSource

    server.replies = [{"body": zipped()}]
    for _ in range(2):
        assert fetch_person_file(str(tmp_path), 2019, "NY", server.url).read_bytes() == CSV
    assert server.asked == ["/pums/2019/1-Year/csv_pny.zip"]
    assert files_in(tmp_path) == ["2019/1-Year/psam_p36.csv"]
    source = ACSDataSource("2019", "1-Year", "person", root_dir=str(tmp_path))
    assert len(source.get_data(states=["NY"], download=False)) == 9000


@pytest.mark.parametrize(
    ("year", "state", "name"), [(2021, "DC", "psam_p11.csv"), (2015, "NY", "ss15pny.csv")]
)
def test_other_states_and_years(server, tmp_path, year, state, name):
    server.replies = [{"body": zipped(name=name)}]
    assert fetch_person_file(str(tmp_path), year, state, server.url).name == name
    assert server.asked == [f"/pums/{year}/1-Year/csv_p{state.lower()}.zip"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"body": zipped()[:-5000]}, "damaged or cut off"),
        ({"body": zipped().replace(b"HU77,", b"HU78,")}, "damaged or cut off"),
        ({"body": b""}, "damaged or cut off"),
        ({"body": PAGE}, "a web page"),
        ({"body": PAGE, "status": 404}, "answered 404"),
        ({"body": zipped(name="psam_p06.csv")}, "does not hold psam_p36.csv"),
        ({"body": zipped(CSV[:-4])}, "cut off in the middle"),
        ({"body": zipped(), "stop": 100_000}, "broke off"),
        ({"body": zipped(), "stop": 100_000, "hang": True}, "stalled"),
        ({"hang": True}, "did not answer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_leaves_nothing_and_says_what_to_do(server, tmp_path, monkeypatch, reply, cause):
    if reply.get("hang"):
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 1.0)
    server.replies = [reply]
    with pytest.raises(PopbenchError, match=cause) as raised:
        fetch_person_file(str(tmp_path), 2019, "NY", server.url)
    assert str(tmp_path / "2019" / "1-Year" / "psam_p36.csv") in str(raised.value)
    assert "popbench demo" in str(raised.value)
    assert files_in(tmp_path) == []


def test_an_interrupted_transfer_is_tried_again(server, tmp_path):
    server.replies = [{"body": zipped(), "stop": 100_000}, {"body": zipped()}]
    assert fetch_person_file(str(tmp_path), 2019, "NY", server.url).read_bytes() == CSV


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("retry_after", "pauses"),
    [("7", [7, 7]), ("Wed, 21 Oct 2015 07:28:00 GMT", [0, 0]), ("soon", [2, 4]), ("", [2, 4])],
)
def test_a_busy_server_is_tried_again(server, tmp_path, monkeypatch, status, retry_after, pauses):
    monkeypatch.setattr(download._download.retry, "sleep", (slept := []).append)
    busy = {"body": PAGE, "status": status, "retry_after": retry_after}
    server.replies = [busy, busy, {"body": zipped()}]
    assert fetch_person_file(str(tmp_path), 2019, "NY", server.url).read_bytes() == CSV
    assert slept == pauses


@pytest.mark.parametrize(("retry_after", "requests"), [("0", 4), ("3600", 1)])
def test_a_server_that_stays_busy_is_given_up(server, tmp_path, retry_after, requests):
    server.replies = [{"body": PAGE, "status": 429, "retry_after": retry_after}]
    with pytest.raises(PopbenchError, match="answered 429"):
        fetch_person_file(str(tmp_path), 2019, "NY", server.url)
    assert len(server.asked) == requests and files_in(tmp_path) == []


@pytest.mark.parametrize("year", [2016, 2019])
def test_the_files_and_addresses_are_those_that_folktables_names(tmp_path, monkeypatch, year):
    loader, asked = importlib.import_module("folktables.load_acs"), []
    monkeypatch.setattr(loader, "download_and_extract", lambda url, *_, **__: asked.append(url))
    assert set(STATE_CODES) == {*loader.state_list, "DC"}
    for state in loader.state_list:
        path = loader.initialize_and_download(tmp_path, state, year, "1-Year", "person", True)
        assert asked.pop() == zip_url(AcsSource().base_url, year, state)
        assert Path(path).name == person_file(tmp_path, year, state).name


def test_a_closed_port_is_no_network(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(PopbenchError, match="cannot be reached"):
            fetch_person_file(str(tmp_path), 2019, "NY", url)


@pytest.mark.parametrize(("left", "requests"), [(zipped(), 0), (PAGE, 1)], ids=["good", "bad"])
def test_a_zip_in_the_cache_is_used_if_it_is_good(server, tmp_path, left, requests):
    (folder := tmp_path / "2019" / "1-Year").mkdir(parents=True)
    (folder / "csv_pny.zip").write_bytes(left)
    server.replies = [{"body": zipped()}]
    assert fetch_person_file(str(tmp_path), 2019, "NY", server.url).read_bytes() == CSV
    assert len(server.asked) == requests


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "is empty"),
        (PAGE, "is a web page"),
        (zipped(), "still a zip"),
        (b"a,b\n1,2\n", "no SERIALNO"),
        (CSV[:20], "no records"),
        (CSV[:-2], "cut off"),
        (CSV[:-7] + b"\n", "cut off"),
        (CSV + bytes(4096), "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_cached_file_is_named(tmp_path, content, fault):
    (tmp_path / "psam_p36.csv").write_bytes(content)
    with pytest.raises(PopbenchError, match=f"psam_p36.csv.*{fault}.*Delete it"):
        verify_person_file(tmp_path / "psam_p36.csv")
