rule heatmap:
    """Score and draw one private map."""
    input:
        of("heatmap", "inputs"),
    output:
        directory(f"{STUDY.plan.heatmaps}/{{key}}"),
    wildcard_constraints:
        key="[^/]+",
    params:
        of("heatmap", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("heatmap", "mem_mb"),
        runtime=of("heatmap", "runtime"),
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} heatmap {wildcards.key:q}"


rule release_maps:
    """Score every release as a map of one query."""
    input:
        of("release_maps", "inputs"),
    output:
        directory(STUDY.release_maps),
    params:
        of("release_maps", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("release_maps", "mem_mb"),
        runtime=of("release_maps", "runtime"),
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} release_maps study"
