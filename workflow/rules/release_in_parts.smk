"""The jobs of a large release. `popbench release` runs this in the unfinished release's folder.

A part's noise is no rule's output, so Snakemake never deletes it, whatever is retried or forced.
"""

import json
import shlex
import sys

with open("order.json", encoding="utf-8") as handle:
    ABOVE = [part[-1] for part in json.load(handle)["parts"]]

JOB = shlex.join([sys.executable, "-P", "-u", "-m", "popbench.release.in_parts", "."])


def part_above(wildcards):
    above = ABOVE[int(wildcards.part)]
    return [f"parts/{above}/done.json"] if above >= 0 else []


rule join:
    """Make the parts' pieces one release."""
    input:
        expand("parts/{part}/done.json", part=range(len(ABOVE))),
    output:
        "release/guarantee.json",
    log:
        "logs/join.log",
    benchmark:
        "benchmarks/join.tsv"
    threads: 1
    resources:
        mem_mb=4000,
        runtime=10 + len(ABOVE) // 10,
    params:
        job=lambda wildcards: JOB,
    shell:
        "{params.job} join 2>&1 | tee {log:q}"


rule part:
    """Measure some regions once, and share out the counts that the part above released."""
    input:
        part_above,
    output:
        "parts/{part}/done.json",
    log:
        "logs/{part}.log",
    benchmark:
        "benchmarks/{part}.tsv"
    threads: 1
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        job=lambda wildcards: JOB,
    shell:
        "{params.job} {wildcards.part} 2>&1 | tee {log:q}"
