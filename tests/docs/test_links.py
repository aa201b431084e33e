"""Every relative link in the manual leads to a file, and to a heading that it has."""

import json
import re
from collections import Counter
from urllib.parse import unquote

import pytest
from manual_pages import DOCS, FENCED, ROOT

PAGES = [ROOT / "README.md", ROOT / "results" / "README.md", *sorted(DOCS.glob("*.md"))]
PAGES += sorted((ROOT / "notebooks").glob("*.ipynb"))
SOURCES = {".py", ".smk", ".yaml", ".html"}


def prose(page):
    text = page.read_text()
    if page.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
        text = "\n".join("".join(cell["source"]) for cell in cells)
    return FENCED.sub("", text)


def anchors(page):
    """As GitHub makes them: punctuation goes, spaces become hyphens, and repeats are numbered."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    names = Counter(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, times in names.items() for n in range(times)}


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [unquote(link) for link in found if not re.match(r"[a-z]+:", link)]


def is_broken(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor != "" and anchor not in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert [link for link in links(page) if is_broken(page, link)] == []


def test_pages_that_the_code_names_exist():
    folders = [ROOT / name for name in ("workflow", "benchmarks", "tests")]
    files = [file for folder in folders for file in folder.rglob("*") if file.suffix in SOURCES]
    texts = [file.read_text() for file in [ROOT / "config.yaml", *files]]
    named = {name for text in texts for name in re.findall(r"docs/(\w+\.md)", text)}
    assert named and [name for name in named if not (DOCS / name).is_file()] == []


def test_broken_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Which ε, `now`?\n```sh\n# a comment\n```\n"
        "[a](#which-ε-now) [b](#a-comment) [`c`](gone.md) [d](page.md#which) [e](https://x.example)"
    )
    broken = [link for link in links(page) if is_broken(page, link)]
    assert broken == ["#a-comment", "gone.md", "page.md#which"]
