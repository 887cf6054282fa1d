# Measure on an A100: this machine's, or else one rented as host.yaml says. ../laptop explains these settings.
cores: all
nolock: true
rerun-incomplete: true
rerun-triggers: [mtime]
force-use-threads: true
scheduler: greedy
quiet: [rules, host, reason]
