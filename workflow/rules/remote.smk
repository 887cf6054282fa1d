rule rehearsal:
    """Try one step of each workload here, before any money is spent."""
    input:
        lambda _: graph.before_rehearsal(),
    output:
        touch(graph.rehearsed),
    log:
        graph.log("rehearsal"),
    threads: workflow.cores
    run:
        graph.run("rehearsal", "", log)


rule remote:
    """Own another machine, have it run every job from `environment` to `case`, and copy each case back."""
    input:
        lambda _: graph.before_remote(),
    output:
        touch(graph.collected),
    log:
        graph.log("remote"),
    run:
        graph.run("remote", "", log)
