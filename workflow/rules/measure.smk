# Both rules claim every core, so that Snakemake runs nothing beside them.


rule probe:
    """Find out which BLAS an environment runs, and whether it scales with threads."""
    input:
        lambda wildcards: graph.before_probe(wildcards.probe),
    output:
        touch(graph.probe),
    log:
        graph.log("probe-{probe}"),
    threads: workflow.cores
    priority: 1
    run:
        graph.run("probe", wildcards.probe, log)


rule case:
    """Measure one workload on all of its arms. The raw logs are not declared, so Snakemake never deletes one."""
    input:
        lambda wildcards: graph.before_case(wildcards.case),
    output:
        touch(graph.case),
    log:
        graph.log("case-{case}"),
    threads: workflow.cores
    resources:
        **graph.case_resources(),
    run:
        graph.run("case", wildcards.case, log)
