"""Fairstep: snakemake --profile laptop|gcp-a100|slurm [--config suite=NAME_OR_FILE out=DIR host=NAME]"""

from snakemake.utils import min_version

min_version("9.27")

from fairstep.startup import lasting_imports

with lasting_imports():
    from fairstep.workflow.graph import graph_or_exit

graph = graph_or_exit(config)


include: "workflow/rules/environments.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/remote.smk"
include: "workflow/rules/report.smk"


# Under Slurm only cases are submitted. Nodes often have no network, and nothing else is timed.
localrules:
    environment,
    image,
    prepare,
    manifest,
    report,
    pdf,


rule all:
    default_target: True
    # The markers too: Snakemake would not make a missing one while the report exists.
    input:
        lambda _: graph.measured(checkpoints.prepare),
        graph.manifest,
        graph.report,
        graph.pdf,
