"""Where outputs land: empty folders, mount points, and files that are there already."""

import errno
import os
import signal
from pathlib import Path

import pytest

from popbench.errors import PopbenchError
from popbench.exits import guarded
from popbench.io.files import atomic_path, write_text


@pytest.fixture
def volume(tmp_path):
    (folder := tmp_path / "volume").mkdir()
    folder.chmod(0o2750)
    return folder


def fill(folder):
    with atomic_path(folder) as scratch:
        write_text(scratch / "tables" / "a.csv", "a")
        write_text(scratch / "guarantee.json", "{}")


def test_an_empty_folder_is_filled_without_touching_it_or_its_parent(volume):
    # A mount point cannot be renamed over, and its parent may be read-only.
    (volume / "lost+found").mkdir()
    (volume / ".partial-killed-volume").mkdir()
    before, parent = volume.stat(), volume.parent.stat().st_mtime_ns
    fill(volume)
    assert sorted(os.listdir(volume)) == ["guarantee.json", "lost+found", "tables"]
    assert (volume.stat().st_ino, volume.stat().st_mode) == (before.st_ino, before.st_mode)
    assert volume.parent.stat().st_mtime_ns == parent


def test_two_runs_cannot_fill_one_folder(volume):
    with atomic_path(volume) as scratch:
        scratch.mkdir()
        with pytest.raises(PopbenchError, match="Another run"):
            fill(volume)
        assert scratch.is_dir()


def test_a_failure_while_moving_files_in_leaves_the_folder_empty(volume, monkeypatch):
    rename = os.rename

    def all_but_the_last(source, target):
        if Path(target).name == "guarantee.json":
            raise KeyboardInterrupt
        rename(source, target)

    monkeypatch.setattr(os, "rename", all_but_the_last)
    with pytest.raises(KeyboardInterrupt):
        fill(volume)
    assert not os.listdir(volume)


@pytest.mark.parametrize("mounted", [False, True])
def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path, monkeypatch, mounted):
    def busy(*_):
        raise OSError(errno.EBUSY, "busy")

    (file := tmp_path / "table.csv").touch(mode=0o600)
    (tmp_path / "link.csv").symlink_to(file)
    if mounted:
        monkeypatch.setattr(os, "replace", busy)
    write_text(tmp_path / "link.csv", "new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)
    assert sorted(os.listdir(tmp_path)) == ["link.csv", "table.csv"]


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(PopbenchError, match="not an ordinary file"):
        write_text(tmp_path / "pipe", "text")


@pytest.mark.parametrize(("handler", "code"), [(signal.SIG_DFL, 130), (signal.SIG_IGN, 0)])
def test_a_hang_up_cleans_up_unless_it_is_ignored(volume, handler, code):
    def work():
        with atomic_path(volume) as scratch:
            write_text(scratch / "a.csv", "a")
            signal.raise_signal(signal.SIGHUP)

    previous = signal.signal(signal.SIGHUP, handler)
    try:
        assert guarded(work) == code
    finally:
        assert signal.signal(signal.SIGHUP, previous) == handler
    assert os.listdir(volume) == ([] if code else ["a.csv"])
