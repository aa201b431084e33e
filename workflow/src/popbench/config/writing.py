"""A study's config as a file that loads to the same study."""

import yaml

from popbench.config.built_in import DATASETS
from popbench.config.dataset import DatasetConfig
from popbench.config.study import StudyConfig

_HEADING = "# The study as it was run. Paths are relative to the directory that it was run in.\n"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text: str) -> yaml.ScalarNode:
        """Text that could pass for a number, such as 1e5, gets quotes."""
        style = None if text[:1].isalpha() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def config_text(study: StudyConfig) -> str:
    """Only the keys that were given, from the file and the command line together."""
    given = study.model_dump(mode="json", exclude_unset=True, exclude={"results_dir"})
    for name, block in DATASETS.items():
        if study.datasets[name] == DatasetConfig.model_validate(block):
            given.get("datasets", {}).pop(name, None)
    return _HEADING + yaml.dump(
        given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
