import time

from popbench import progress


def test_a_slow_start_does_not_inflate_the_time_left(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    work = progress.Progress("Work")
    for now[0], share in [(20, 0.25), (21, 0.3), (30, 0.5), (40, 1)]:
        work.update(share)
    del work
    lines = capsys.readouterr().err
    assert lines == "Work: 25% done, time left ?\nWork: 50% done, time left 00:20\n"


def test_quick_work_prints_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress.time, "monotonic", lambda: 0)
    monkeypatch.setattr("tqdm.std.time", lambda: 0)
    assert list(progress.with_progress(range(5), "Work")) == [0, 1, 2, 3, 4]
    assert capsys.readouterr() == ("", "")


def test_a_silent_step_is_announced(capsys):
    said = ""
    with progress.never_silent("Work", seconds=0.01):
        for _ in range(1000):
            time.sleep(0.01)
            if said := capsys.readouterr().err:
                break
    assert said.startswith("Work: still working")
