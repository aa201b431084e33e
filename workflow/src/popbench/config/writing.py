"""Write YAML that popbench and Snakemake both read back as it was meant."""

from typing import Any

import yaml

from popbench.config.built_in import DATASETS
from popbench.config.dataset import DatasetConfig
from popbench.config.study import StudyConfig

_HEADING = "# The study as it was run. Paths are relative to the directory that it was run in.\n"
_Emitter = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _Representer(yaml.representer.SafeRepresenter):
    def represent_str(self, text: str) -> yaml.ScalarNode:
        """Text that could pass for something else, such as 1e5, gets quotes."""
        is_word = (
            text[:1].isalpha() and text.isprintable() and text.lower() not in ("true", "false")
        )
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_word else '"')

    def represent_list(self, items: Any) -> yaml.SequenceNode:
        """In brackets if it holds no list or block, even where its items have quotes."""
        is_flat = not any(isinstance(item, dict | list) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, is_flat or None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Representer.add_representer(str, _Representer.represent_str)
_Representer.add_representer(list, _Representer.represent_list)


def yaml_text(value: Any, *, inline: bool = False, width: int = 80) -> str:
    """A mapping has a line for each key. With `inline`, all that is below those is in brackets."""
    style: Any = inline or None  # None puts only the innermost blocks in brackets
    node = _Representer(default_flow_style=style, sort_keys=False).represent_data(value)
    if isinstance(node, yaml.MappingNode):
        node.flow_style = False
    text = yaml.serialize(node, Dumper=_Emitter, allow_unicode=True, width=width)
    # The reader takes a bare no-break space for a plain one. Here they are all inside quotes.
    return text.replace("\xa0", r"\u00a0").replace("\u202f", r"\u202f").removesuffix("...\n")


def config_text(study: StudyConfig) -> str:
    """Only the keys that were given, from the file and the command line together."""
    given = study.model_dump(mode="json", exclude_unset=True, exclude={"results_dir"})
    for name, block in DATASETS.items():
        if study.datasets[name] == DatasetConfig.model_validate(block):
            given.get("datasets", {}).pop(name, None)
    return _HEADING + yaml_text(given)
