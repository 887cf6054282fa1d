rule environment:
    """Download a lock's packages into the cache, and check each against its sha256."""
    output:
        touch(graph.environment),
    log:
        graph.log("environment-{software}"),
    threads: workflow.cores
    priority: 2
    run:
        graph.run("environment", wildcards.software, log)


rule image:
    """Build an environment's image, or ready it for direct use where no container can run."""
    input:
        graph.environment,
    output:
        touch(graph.image),
    log:
        graph.log("image-{software}"),
    threads: workflow.cores
    priority: 2
    run:
        graph.run("image", wildcards.software, log)


checkpoint prepare:
    """Run a workload's `prepare`. The files that it makes are digested, so the cases are planned anew after it."""
    input:
        lambda wildcards: graph.before_preparation(wildcards.preparation),
    output:
        touch(graph.prepared),
    log:
        graph.log("prepare-{preparation}"),
    threads: workflow.cores
    run:
        graph.run("prepare", wildcards.preparation, log)
