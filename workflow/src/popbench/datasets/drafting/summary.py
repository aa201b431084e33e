"""What `init` prints: what it guessed, what to check, and what to run next."""

import shlex
from collections.abc import Iterable, Iterator

from popbench.common.wording import counted, listed, shortened
from popbench.datasets.drafting.draft import Draft
from popbench.datasets.drafting.tables import draft_tables
from popbench.datasets.drafting.yaml_text import flow, wrapped

_MOST_NAMES = 8
_MOST_LINES = 8


def summary(draft: Draft, people: int, out: str) -> str:
    size = (
        counted(people, "person", "people") if "count" in draft.source else counted(people, "row")
    )
    config = shlex.quote(out)
    lines = [
        f"Wrote {out}, with the dataset '{draft.name}': {size}, "
        f"{counted(len(draft.features), 'feature')} and "
        f"{counted(draft.regions.n_leaves, 'region')} at the finest level.",
        *_section("Guessed", _guesses(draft)),
        *_section("Left out (--feature COL chooses the columns to keep)", _left_out(draft)),
        *_section("To check", _checks(draft)),
        *_section("WARNING", draft.remarks.warnings),
        "",
        *([f"To run init again, delete {out} first."] if draft.remarks.warnings else []),
        f"Next: popbench run {config} --cores 2",
        f"Then: popbench release {config} --workload tables --mechanism fusion --epsilon 1 "
        "--out release",
    ]
    return "\n".join(lines)


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = [line for item in items for line in wrapped(item, "  - ", "    ")]
    return ["", f"{title}:", *lines] if lines else []


def _guesses(draft: Draft) -> Iterator[str]:
    if pins := {key: v for key, v in draft.source.items() if key not in ("path", "count")}:
        yield f"The file is read with {flow(pins)}."
    if draft.weight:
        yield f"{draft.weight.column} is the survey weight, so tables and records are weighted."
    binned = {name: feature for name, feature in draft.features.items() if feature.bins}
    if binned:
        yield f"Quantities, cut into bins: {_some(binned)}."
    if apart := [f"{n} ({', '.join(f.values[:6])})" for n, f in binned.items() if f.values]:
        yield f"Values kept apart from the bins: {_some(apart)}."
    yield f"Tables to start from: {_some(' by '.join(table) for table in draft_tables(draft))}."


def _left_out(draft: Draft) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in draft.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in list(by_reason.items())[:_MOST_LINES]:
        yield f"{_some(names)}: {reason}."
    if len(by_reason) > _MOST_LINES:
        yield "Others are listed in the config."


def _checks(draft: Draft) -> Iterator[str]:
    if draft.is_public:
        yield "The draft says `domains: public`. That is true only if the codebook is public."
    elif reasons := draft.remarks.from_rows:
        more = f"; and {len(reasons) - 3} more, listed in the config" * (len(reasons) > 3)
        yield f"The draft is not for publication yet, since {'; '.join(reasons[:3])}{more}."
    else:
        yield (
            "The values, bins and regions come from the private data, so no release is marked "
            "for publication. Take them from a public dictionary with `--codebook FILE`."
        )
    yield from draft.remarks.checks
    if noted := [name for name, feature in draft.features.items() if feature.note]:
        yield f"Read the notes in the config on {_some(noted)}."


def _some(names: Iterable[str]) -> str:
    shown = [shortened(name, 60) for name in names]
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES - 1 :] = [f"{len(shown) - _MOST_NAMES + 1} more"]
    return listed(shown)
