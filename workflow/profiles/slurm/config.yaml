# Submit each case to Slurm, for a node of its own. Name a partition or an account under the suite's `hosts`.
executor: slurm
jobs: 4
# squeue needs no accounting database. The plugin turns to sacct where finished jobs leave the queue too soon.
slurm-status-command: squeue
slurm-no-account: true
slurm-init-seconds-before-status-checks: 10
# On standard input, a path reaches the job without passing through a second shell.
slurm-pass-command-as-script: true
latency-wait: 60
# Nothing else shows why a job failed on its node, so `rules` is not among the quiet here.
show-failed-logs: true
quiet: [host, reason]
# ../laptop explains the rest.
cores: all
nolock: true
rerun-incomplete: true
rerun-triggers: [mtime]
force-use-threads: true
scheduler: greedy
