rule tables:
    """Gather the scores."""
    input:
        of("tables", "inputs"),
    output:
        STUDY.tables,
    params:
        of("tables", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("tables", "mem_mb"),
        runtime=of("tables", "runtime"),
    shell:
        "{JOB} {threads} tables {ONLY}"


rule figures:
    """Draw the figures from the tables."""
    input:
        of("figures", "inputs"),
    output:
        STUDY.figures,
    params:
        of("figures", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("figures", "mem_mb"),
        runtime=of("figures", "runtime"),
    shell:
        "{JOB} {threads} figures {ONLY}"


rule claims:
    """Judge the paper's claims."""
    input:
        of("claims", "inputs"),
    output:
        STUDY.claims,
    params:
        of("claims", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("claims", "mem_mb"),
        runtime=of("claims", "runtime"),
    shell:
        "{JOB} {threads} claims {ONLY}"


rule report:
    """Write the one-file report."""
    input:
        of("report", "inputs"),
    output:
        str(STUDY.plan.report),
    params:
        of("report", "fingerprint"),
    threads: 1
    resources:
        mem_mb=of("report", "mem_mb"),
        runtime=of("report", "runtime"),
    shell:
        "{JOB} {threads} report {ONLY}"
