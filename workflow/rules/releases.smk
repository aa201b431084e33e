rule bound:
    """Prove how many of a workload's queries one record can satisfy."""
    input:
        changes("bound"),
        population=WORK / "populations/{dataset}.npz",
        workload=WORK / "workloads/{dataset}/{workload}.json",
    output:
        WORK / "bounds/{dataset}/{workload}.json",
    log:
        LOGS / "bound/{dataset}/{workload}.log",
    benchmark:
        BENCHMARKS / "bound/{dataset}/{workload}.tsv"
    conda:
        "../../envs/rules.yaml"
    priority: BEFORE_SCORES
    threads: 1
    resources:
        mem_mb=megabytes("bound"),
        runtime=minutes("bound"),
    params:
        command=command("bound"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule score:
    """Make releases at one ε, or at all if they are quick, and list their files of scores."""
    input:
        changes("score"),
        population=WORK / "populations/{dataset}.npz",
        workloads=workloads_of_batch,
        bounds=bounds_of_batch,
        synthetic_files=user_files("score"),
    output:
        WORK / "scores/{dataset}/{mechanism}/{epsilon}/{workloads}/{seeds}.txt",
    log:
        LOGS / "score/{dataset}/{mechanism}/{epsilon}/{workloads}/{seeds}.log",
    benchmark:
        BENCHMARKS / "score/{dataset}/{mechanism}/{epsilon}/{workloads}/{seeds}.tsv"
    conda:
        "../../envs/rules.yaml"
    priority: compilers_first
    threads: 1
    resources:
        mem_mb=megabytes("score"),
        runtime=minutes("score"),
    params:
        command=command("score"),
    shell:
        # A job that is killed is noted as failed, so that the others still reach the tables.
        "({params.command} || {params.command} --died $?) 2>&1 | tee {log:q}"


rule release:
    """Another name for all of `score`. To publish a release, use `popbench release`."""
    localrule: True
    input:
        all_scores,
