"""Run one job of an unfinished release: a part by its number, or `join`."""

import sys

from popbench.exits import guarded
from popbench.usage import collect_garbage_rarely, limit_threads


def run(folder: str, job: str) -> None:
    from popbench.release.in_parts.joining import join_pieces
    from popbench.release.in_parts.piece import make_piece
    from popbench.release.in_parts.work import Work

    if job == "join":
        join_pieces(Work(folder))
    else:
        make_piece(Work(folder), int(job))


if __name__ == "__main__":
    limit_threads(1)
    collect_garbage_rarely()
    sys.exit(guarded(lambda: run(*sys.argv[1:])))
