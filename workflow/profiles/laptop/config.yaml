# Measure on this machine. The host takes this folder's name, unless `--config host=NAME` gives another.
cores: all
# Fairstep holds its own lock per host, which dies with its process. Snakemake's would outlive a kill.
nolock: true
rerun-incomplete: true
# Whatever should renew a job is a digest in its file name.
rerun-triggers: [mtime]
# A job starts its own process, so a second Snakemake around it would only cost time.
force-use-threads: true
scheduler: greedy
# Fairstep reports its own progress. A dry run still ends in the table of jobs.
quiet: [rules, host, reason]
