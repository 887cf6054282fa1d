rule environment:
    """Download a lock's packages into the cache, and check each against its sha256."""
    output:
        touch(graph.environment),
    log:
        graph.log("environment-{lock}"),
    threads: workflow.cores
    priority: 2
    run:
        graph.run("environment", wildcards.lock, log)


rule image:
    """Build an environment's image, or ready it for direct use where no container can run."""
    input:
        graph.environment,
    output:
        touch(graph.image),
    log:
        graph.log("image-{lock}"),
    threads: workflow.cores
    priority: 2
    run:
        graph.run("image", wildcards.lock, log)
