from snakemake.utils import min_version

min_version("9.20")

from popbench.study.launch import launch

# A config given on the command line replaces the paper's study instead of merging with it.
if not workflow.overwrite_configfiles and os.path.exists("config.yaml"):

    configfile: "config.yaml"


STUDY = launch(config, origin=", ".join(map(str, workflow.configfiles)) or "config")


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
        str(STUDY.plan.report),


onstart:
    STUDY.announce()


onerror:
    STUDY.repeat_faults()
