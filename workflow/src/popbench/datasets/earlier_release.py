"""An earlier release as the prior: its records, and what a guarantee may say of it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from popbench.data.population import Population
from popbench.errors import PopbenchError
from popbench.privacy.release_folder import GUARANTEE, checked_guarantee, damaged

_RECORDS = ("synthetic.parquet", "synthetic.csv")
_INHERITED = "In that earlier release: "


def release_folder(prior: str) -> Path | None:
    """The release that `prior` names, by its folder or by its file of records."""
    path = Path(prior)
    if path.is_dir():
        # Any other folder is a Parquet table.
        return path if any((path / name).is_file() for name in (GUARANTEE, "schema.json")) else None
    return path.parent if path.name in _RECORDS and path.with_name(GUARANTEE).exists() else None


@dataclass(frozen=True)
class EarlierRelease:
    records: Path
    stated: dict[str, Any]  # its guarantee.json

    @classmethod
    def named_by(cls, prior: str) -> "EarlierRelease | None":
        if (folder := release_folder(prior)) is None:
            return None
        stated, checked = checked_guarantee(folder)
        wanted = _RECORDS if Path(prior).is_dir() else [Path(prior).name]
        if not (names := [name for name in wanted if name in checked]):
            raise PopbenchError(
                f"`prior` needs records, but the release in {folder} has no {' or '.join(wanted)} "
                f"that its {GUARANTEE} lists. Restore the file, or name a release of records, "
                "such as fusion's."
            )
        notes = stated.get("unprotected")
        texts = [stated.get("statement"), *(notes if isinstance(notes, list) else [None])]
        if not all(isinstance(text, str) for text in texts):
            raise damaged(folder / GUARANTEE, "it states no guarantee")
        return cls(folder / names[0], stated)

    @property
    def count(self) -> str | None:
        """The column that counts equal records. It gives way to the user's of the same name."""
        if self.records.suffix != ".parquet":
            return None
        from pyarrow import parquet

        names = parquet.read_schema(self.records).names
        return max((n for n in names if re.fullmatch("count_*", n)), key=len, default=None)

    @property
    def is_paid_for(self) -> bool:
        holds = self.stated.get("accounting") in ("pure", "zcdp")
        return holds and self.stated.get("for_publication") is True

    def described(self, prior: Population) -> Population:
        name = self.records.resolve().parent.name
        if not self.is_paid_for:
            leak = (
                f"The prior {name} is an earlier release that has no guarantee or is not for "
                "publication. This release starts from it, so nobody in it is protected."
            )
            return replace(prior, name=name, schema=replace(prior.schema, leaks=(leak,)))
        # What its own prior gave away is passed on.
        inherited = [
            _INHERITED + note.removeprefix(_INHERITED)
            for note in self.stated["unprotected"]
            if note.startswith(("The prior ", _INHERITED))
        ]
        paid = (
            f"The prior {name} is an earlier release, which was paid for under its own guarantee. "
            "For people who are in both releases, the two privacy losses add up. The earlier "
            f"guarantee: {self.stated['statement']}"
        )
        return replace(prior, name=name, paid_for=" ".join([paid, *inherited]))
