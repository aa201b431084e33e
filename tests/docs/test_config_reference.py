"""The reference, and the examples in config.yaml, keep up with the code."""

import re
import runpy
from typing import get_args

import pytest
import yaml
from manual_pages import DOCS, ROOT, blocks

from popbench.config.base import Section
from popbench.config.heatmap import HeatmapConfig, SimulatedMap
from popbench.config.loading import parse_config
from popbench.config.study import StudyConfig
from popbench.mechanisms.registry import BUILT_IN, mechanism_class

PAGE = (DOCS / "reference.md").read_text()


def sections_under(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    else:
        inner = get_args(annotation)
    for part in inner:
        yield from sections_under(part)


SECTIONS = list(dict.fromkeys(sections_under(StudyConfig)))


def keys_given(value):
    """Each (section, key) that a parsed config sets."""
    if isinstance(value, Section):
        for key in value.model_fields_set:
            yield type(value), key
            yield from keys_given(getattr(value, key))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from keys_given(item)


def test_the_reference_is_current():
    current_page = runpy.run_path(str(DOCS / "generate_reference.py"))["current_page"]
    assert current_page() == PAGE, "run `make reference`"


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.__name__)
def test_one_part_of_the_page_lists_all_keys_of_a_section(section):
    named = [set(re.findall(r"`(\w+)[`:]", part)) for part in re.split(r"\n#+ ", PAGE)]
    assert min((set(section.model_fields) - names for names in named), key=len) == set()


def test_the_manual_names_every_ready_study():
    page = (DOCS / "paper.md").read_text()
    for study in (ROOT / "workflow" / "studies").glob("*.yaml"):
        assert f"`{study.stem}`" in page


@pytest.mark.parametrize("page", ["choosing.md", "publishing.md", "maps.md"])
def test_the_examples_of_whole_configs_are_valid(page):
    examples = [yaml.safe_load(text) for language, text in blocks(page) if language == "yaml"]
    whole = [example for example in examples if isinstance(example, dict)]
    assert whole
    for example in whole:
        parse_config(example, page)


def test_the_parts_of_a_dataset_are_valid_together():
    first, *parts = (yaml.safe_load(text) for kind, text in blocks("data.md") if kind == "yaml")
    mine = first["datasets"]["mine"]
    mine["features"]["tenure"] = {"values": ["own", "rent"]}
    for part in parts:
        mine |= part
    assert parse_config(first, "data.md").dataset("mine").unit == "household"


def test_the_commented_examples_in_config_yaml_are_valid_and_show_every_key():
    text = re.sub(r"(?m)^( *)# ", r"\1", (ROOT / "config.yaml").read_text())
    given = set(keys_given(parse_config(yaml.safe_load(text), "config.yaml")))
    for section in set(SECTIONS) - {HeatmapConfig, SimulatedMap}:
        # The Census sources inherit most of their keys, which are shown once.
        shown = {key for kind, key in given if kind is section or _are_siblings(kind, section)}
        assert set(section.model_fields) <= shown, section


def _are_siblings(first, second):
    return first.__base__ is second.__base__ is not Section


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_manual_explains_every_mechanism_and_option(name):
    choosing = (DOCS / "choosing.md").read_text()
    assert f"`{name}`" in choosing
    text = choosing + (DOCS / "methods.md").read_text()
    options = mechanism_class(name).model_fields
    assert [key for key in options if not re.search(rf"`{key}`|\b{key}: ", text)] == []
