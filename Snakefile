"""Fairstep: snakemake --profile laptop [--config suite=NAME_OR_FILE out=DIR host=NAME]"""

from snakemake.utils import min_version

min_version("9.27")

from fairstep.workflow.graph import graph_or_exit

graph = graph_or_exit(config)


include: "workflow/rules/environments.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    # The markers too: Snakemake would not make a missing one while the report exists.
    input:
        graph.cases(),
        graph.manifest,
        graph.report,
        graph.pdf,
