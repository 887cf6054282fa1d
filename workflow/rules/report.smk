rule manifest:
    """Record which cases the suite has now, with the checksums of their files."""
    input:
        lambda _: graph.measured(checkpoints.prepare),
    output:
        touch(graph.manifest),
    log:
        graph.log("manifest"),
    run:
        graph.run("manifest", "", log)


rule report:
    """Audit every run in the output folder, and write the report and the summary."""
    input:
        graph.manifest,
    output:
        graph.report,
    log:
        graph.log("report"),
    run:
        graph.run("report", "", log)


rule pdf:
    """Apart from the rest, which Snakemake would delete if this failed."""
    input:
        graph.report,
    output:
        graph.pdf,
    log:
        graph.log("pdf"),
    run:
        graph.run("pdf", "", log)
