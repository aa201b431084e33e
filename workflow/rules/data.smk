rule download:
    """Fetch and verify one Census file. `update` keeps a forced run from deleting it."""
    output:
        update(os.path.join(STUDY.study.cache_dir, "{key}")),
    wildcard_constraints:
        key=r"\d{4}/1-Year/\w+\.csv",
    localrule: True  # cluster nodes often have no network
    threads: 1
    resources:
        mem_mb=of("download", "mem_mb"),
        runtime=of("download", "runtime"),
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} download {wildcards.key:q}"


rule population:
    """Read a dataset and code it against its public schema."""
    input:
        of("population", "inputs"),
    output:
        f"{WORK}/populations/{{key}}.npz",
        f"{WORK}/populations/{{key}}.json",
    params:
        of("population", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("population", "mem_mb"),
        runtime=of("population", "runtime"),
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} population {wildcards.key:q}"


rule workload:
    """Draw or read a workload's queries."""
    input:
        of("workload", "inputs"),
    output:
        f"{WORK}/workloads/{{key}}.json",
    params:
        of("workload", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("workload", "mem_mb"),
        runtime=of("workload", "runtime"),
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} workload {wildcards.key:q}"
