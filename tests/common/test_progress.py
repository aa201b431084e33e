import time

from popbench import progress


def test_a_slow_start_does_not_inflate_the_time_left(monkeypatch, capsys):
    clock = iter([0, 20, 30])
    monkeypatch.setattr(progress, "_say", print)
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    work = progress.Progress("Work")
    work.update(0.01)
    work.update(0.51)
    assert capsys.readouterr().out == "Work: 1% done\nWork: 51% done, about 10 s left\n"


def test_a_silent_step_is_announced(capsys):
    said = ""
    with progress.never_silent("Work", seconds=0.01):
        for _ in range(1000):
            time.sleep(0.01)
            if said := capsys.readouterr().err:
                break
    assert said.startswith("Work: still working")
