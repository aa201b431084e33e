"""The two references to the config keep up with the code."""

import re
from typing import get_args

import pytest
import yaml
from manual_pages import DOCS, ROOT, blocks

from popbench.config.base import Section
from popbench.config.heatmap import HeatmapConfig, SimulatedMap
from popbench.config.loading import parse_config
from popbench.config.study import StudyConfig
from popbench.mechanisms.registry import BUILT_IN

PAGE = (DOCS / "config.md").read_text()


def sections_under(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    else:
        inner = get_args(annotation)
    for part in inner:
        yield from sections_under(part)


SECTIONS = list(dict.fromkeys(sections_under(StudyConfig)))


def keys_listed(text):
    """The names in the first column of the tables."""
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\|([^|]*)\|", text))))


def keys_given(value):
    """Each (section, key) that a parsed config sets."""
    if isinstance(value, Section):
        for key in value.model_fields_set:
            yield type(value), key
            yield from keys_given(getattr(value, key))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from keys_given(item)


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.__name__)
def test_one_part_of_the_page_lists_all_keys_of_a_section(section):
    missing = [set(section.model_fields) - keys_listed(part) for part in re.split(r"\n#+ ", PAGE)]
    assert min(missing, key=len) == set()


def test_the_page_lists_no_key_that_does_not_exist():
    assert keys_listed(PAGE) == {key for section in SECTIONS for key in section.model_fields}


def test_the_page_has_valid_examples_and_names_every_ready_study():
    for language, text in blocks("config.md"):
        if language == "yaml":
            parse_config(yaml.safe_load(text), "config.md")
    for study in (ROOT / "workflow" / "studies").glob("*.yaml"):
        assert f"`{study.stem}`" in PAGE


def test_the_commented_examples_in_config_yaml_are_valid_and_show_every_key():
    text = re.sub(r"(?m)^( *)# ", r"\1", (ROOT / "config.yaml").read_text())
    given = set(keys_given(parse_config(yaml.safe_load(text), "config.yaml")))
    for section in set(SECTIONS) - {HeatmapConfig, SimulatedMap}:
        # The Census sources inherit most of their keys, which are shown once.
        shown = {key for kind, key in given if kind is section or _are_siblings(kind, section)}
        assert set(section.model_fields) <= shown, section


def _are_siblings(first, second):
    return first.__base__ is second.__base__ is not Section


def test_the_glossary_explains_every_mechanism():
    glossary = (DOCS / "glossary.md").read_text()
    assert [name for name in BUILT_IN if f"`{name}`" not in glossary] == []
