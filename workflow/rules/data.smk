rule download:
    """Fetch and verify one Census file. `update` keeps a forced run from deleting it."""
    output:
        update(str(Path(STUDY.study.cache_dir, "{year}/{file}"))),
    wildcard_constraints:
        year=r"\d{4}",
        file=r"1-Year/\w+\.csv|PL/\w+\.pl\.zip",
    localrule: True  # cluster nodes often have no network
    log:
        LOGS / "download/{year}/{file}.log",
    benchmark:
        BENCHMARKS / "download/{year}/{file}.tsv"
    conda:
        "../../envs/rules.yaml"
    threads: 1
    resources:
        mem_mb=megabytes("download"),
        runtime=minutes("download"),
    params:
        command=command("download"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule population:
    """Read a dataset and code it against its public schema."""
    input:
        changes("population"),
        data=user_files("population"),
    output:
        population=WORK / "populations/{dataset}.npz",
        facts=WORK / "populations/{dataset}.json",
    log:
        LOGS / "population/{dataset}.log",
    benchmark:
        BENCHMARKS / "population/{dataset}.tsv"
    conda:
        "../../envs/rules.yaml"
    priority: BEFORE_SCORES
    threads: 1
    resources:
        mem_mb=megabytes("population"),
        runtime=minutes("population"),
    params:
        command=command("population"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule workload:
    """Draw or read a workload's queries."""
    input:
        changes("workload"),
        population=WORK / "populations/{dataset}.npz",
        queries=user_files("workload"),
    output:
        WORK / "workloads/{dataset}/{workload}.json",
    log:
        LOGS / "workload/{dataset}/{workload}.log",
    benchmark:
        BENCHMARKS / "workload/{dataset}/{workload}.tsv"
    conda:
        "../../envs/rules.yaml"
    priority: BEFORE_SCORES
    threads: 1
    resources:
        mem_mb=megabytes("workload"),
        runtime=minutes("workload"),
    params:
        command=command("workload"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
