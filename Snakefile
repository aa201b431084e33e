from snakemake.utils import min_version

min_version("9.20")

from popbench.config.overrides import as_typed
from popbench.study.launch import launch

# A config given on the command line replaces the paper's study instead of merging with it.
if not workflow.overwrite_configfiles and os.path.exists("config.yaml"):

    configfile: "config.yaml"


STUDY = launch(
    as_typed(config, workflow.configfiles, workflow.config_settings.config),
    origin=", ".join(map(str, workflow.configfiles)) or "config",
    check=workflow.is_main_process,
)


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/releases.smk"
include: "workflow/rules/heatmaps.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    localrule: True
    input:
        STUDY.targets,
        RESULTS / "report.html",


onstart:
    STUDY.start()


onsuccess:
    STUDY.finish()


onerror:
    STUDY.repeat_faults()
