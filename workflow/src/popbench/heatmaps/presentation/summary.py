"""`summary.json`, which the report renders, and the notice that goes beside it."""

from pathlib import Path
from typing import Any

from popbench.io.files import write_json, write_text

FORMAT_VERSION = 1
NOTICE = "CONFIDENTIAL.txt"


def write_summary(
    folder: Path,
    title: str,
    findings: list[str],
    figures: dict[str, str],
    tables: list[dict[str, Any]],
) -> dict[str, Any]:
    summary = {
        "format_version": FORMAT_VERSION,
        "title": title,
        "findings": findings,
        "figures": [{"file": file, "caption": caption} for file, caption in figures.items()],
        "tables": tables,
    }
    write_json(folder / "summary.json", summary)
    write_text(
        folder / NOTICE,
        "The files here are computed from true counts, so they are as confidential as the data.\n"
        "Only a folder named `release` may be published, and only if its guarantee.json says\n"
        '"for_publication": true.\n',
    )
    return summary
