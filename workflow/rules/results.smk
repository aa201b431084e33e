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
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} tables study"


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
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} figures study"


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
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} claims study"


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
        launcher=STUDY.command,
    shell:
        "{resources.launcher} {threads} report study"
