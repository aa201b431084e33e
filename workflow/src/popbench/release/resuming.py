"""A release in parts: charged once, and taken up again by the same command until it is whole."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from popbench import __version__
from popbench.config.study import StudyConfig
from popbench.errors import PopbenchError
from popbench.io.files import read_json
from popbench.release.in_parts.joining import join_pieces
from popbench.release.in_parts.piece import make_piece
from popbench.release.in_parts.work import Work
from popbench.release.publication import new_folder
from popbench.release.request import Ready, Request, account_of, dataset_name
from popbench.release.stored import GUARANTEE


def work_for(study: StudyConfig, request: Request, out: str) -> Work:
    """The folder beside `out`. If it exists, it is this request's."""
    work = Work(f"{os.path.realpath(out)}.unfinished")
    if work.folder.exists() and not (
        work.exists() and work.order.settings == _settings(study, request)
    ):
        raise PopbenchError(
            f"{work.folder} holds an unfinished release with other settings. Repeat the command "
            "that began it, with its config, to finish it at no further cost. Or delete that "
            "folder and start again, which is charged again."
        )
    return work


def prepare(work: Work, study: StudyConfig, ready: Ready) -> None:
    work.prepare(
        ready.mechanism,
        ready.population,
        ready.workload,
        ready.budget,
        part_size=ready.request.part_size,
        caveats=ready.caveats,
        about=ready.about,
        settings=_settings(study, ready.request),
        seed=ready.seed,
        title=ready.title,
    )


def run_here(work: Work) -> None:
    for number in range(len(work.order.parts)):
        if not work.finding(number).exists():
            make_piece(work, number)
    join_pieces(work)


def finish(
    work: Work,
    study: StudyConfig,
    out: str,
    run_jobs: Callable[[Work], None],
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Charge, unless that is done, run the jobs that are left, and put the release in `out`."""
    try:
        with FileLock(work.folder / "lock", blocking=False):
            _charge_once(work, study, say)
            try:
                run_jobs(work)
            except BaseException:
                say(
                    f"The release is unfinished, and its noise is kept in {work.folder}. Run the "
                    "same command to go on, at no further cost."
                )
                raise
            with new_folder(out) as folder:
                shutil.move(work.result, folder)
    except Timeout:
        raise PopbenchError(f"Another run is making {out}. Wait for it to end.") from None
    shutil.rmtree(work.folder, ignore_errors=True)
    return read_json(Path(out, GUARANTEE))


def _charge_once(work: Work, study: StudyConfig, say: Callable[[str], None]) -> None:
    order, name = work.order, work.order.stated["dataset"]
    account = account_of(study.dataset(name), order.exact_regions)
    what = f"{order.stated['mechanism']} on {name}, to {work.folder.stem} (run {order.run})"
    if account and not account.has(what):
        try:
            say(account.charge(order.budget, order.guarantee, what))
        except PopbenchError:
            if all((work.part(n) / "people.npz").exists() for n in range(len(order.parts))):
                shutil.rmtree(work.folder)  # no noise is drawn yet
            raise


def _settings(study: StudyConfig, request: Request) -> str:
    name = dataset_name(study, request)
    settings = [
        __version__,
        asdict(replace(request, cores=1, dataset=name)),
        study.dataset(name).model_dump(mode="json"),
        study.mechanism(request.mechanism).model_dump(mode="json"),
        [workload.model_dump(mode="json") for workload in study.run.workloads],
    ]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
