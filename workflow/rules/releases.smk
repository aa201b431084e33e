rule bound:
    """Prove how many of a workload's queries one record can satisfy."""
    input:
        of("bound", "inputs"),
    output:
        f"{WORK}/bounds/{{key}}.json",
    params:
        of("bound", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("bound", "mem_mb"),
        runtime=of("bound", "runtime"),
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} bound {wildcards.key:q}"


rule release:
    """Make a batch of releases and score them."""
    input:
        of("release", "inputs"),
    output:
        f"{WORK}/scores/{{key}}.npz",
    params:
        of("release", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("release", "mem_mb"),
        runtime=of("release", "runtime"),
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} release {wildcards.key:q}"
