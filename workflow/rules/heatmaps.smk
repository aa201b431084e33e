rule heatmap:
    """Score and draw one private map."""
    input:
        changes("heatmap"),
        data=user_files("heatmap"),
    output:
        directory(RESULTS / "heatmaps/{map}"),
    wildcard_constraints:
        map="[^/]+",
    log:
        LOGS / "heatmap/{map}.log",
    benchmark:
        BENCHMARKS / "heatmap/{map}.tsv"
    conda:
        "../../envs/rules.yaml"
    threads: 1
    resources:
        mem_mb=megabytes("heatmap"),
        runtime=minutes("heatmap"),
    params:
        command=command("heatmap"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule release_maps:
    """Score every release as a map of one query."""
    input:
        changes("release_maps"),
        answers=RESULTS / "tables/map_answers.csv",
        study=RESULTS / "tables/study.json",
    output:
        directory(RESULTS / "release_maps"),
    log:
        LOGS / "release_maps.log",
    benchmark:
        BENCHMARKS / "release_maps.tsv"
    conda:
        "../../envs/rules.yaml"
    threads: 1
    resources:
        mem_mb=megabytes("release_maps"),
        runtime=minutes("release_maps"),
    params:
        command=command("release_maps"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
