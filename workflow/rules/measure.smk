# Both rules claim every core, so that Snakemake runs nothing beside them.


rule probe:
    """Find out which BLAS an environment runs, and whether it scales with threads."""
    input:
        lambda wildcards: graph.image_of(wildcards.probe),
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
        lambda wildcards: graph.probes_of(wildcards.case),
    output:
        touch(graph.case),
    log:
        graph.log("case-{case}"),
    threads: workflow.cores
    run:
        graph.run("case", wildcards.case, log)
