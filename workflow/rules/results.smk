LATEX = PLAN.tables / "mechanism_by_epsilon.tex"


rule tables:
    """Gather the scores."""
    input:
        changes("tables"),
        facts=all_dataset_facts,
        scores=all_scores,
        bounds=all_bounds,
    output:
        STUDY.tables,
    log:
        LOGS / "tables.log",
    benchmark:
        BENCHMARKS / "tables.tsv"
    conda:
        "../../envs/rules.yaml"
    threads: 1
    resources:
        mem_mb=megabytes("tables"),
        runtime=minutes("tables"),
    params:
        command=command("tables"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule figures:
    """Draw the figures from the tables."""
    input:
        changes("figures"),
        tables=STUDY.tables,
    output:
        STUDY.figures,
    log:
        LOGS / "figures.log",
    benchmark:
        BENCHMARKS / "figures.tsv"
    conda:
        "../../envs/rules.yaml"
    threads: 1
    resources:
        mem_mb=megabytes("figures"),
        runtime=minutes("figures"),
    params:
        command=command("figures"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule claims:
    """Judge the paper's claims, find the ε that meets the target, and tabulate mechanism by ε."""
    input:
        changes("claims"),
        tables=STUDY.tables,
    output:
        STUDY.verdicts,
        LATEX,
    log:
        LOGS / "claims.log",
    benchmark:
        BENCHMARKS / "claims.tsv"
    conda:
        "../../envs/rules.yaml"
    threads: 1
    resources:
        mem_mb=megabytes("claims"),
        runtime=minutes("claims"),
    params:
        command=command("claims"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule report:
    """Write the one-file report."""
    input:
        changes("report"),
        results=STUDY.targets,
        latex=[LATEX] if STUDY.study.run.datasets else [],
    output:
        RESULTS / "report.html",
    log:
        LOGS / "report.log",
    benchmark:
        BENCHMARKS / "report.tsv"
    conda:
        "../../envs/rules.yaml"
    threads: 1
    resources:
        mem_mb=megabytes("report"),
        runtime=minutes("report"),
    params:
        command=command("report"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
