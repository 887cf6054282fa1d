"""The process of one job."""

import sys

from fairstep.startup import lasting_imports

with lasting_imports():
    from fairstep.workflow.jobs import main

sys.exit(main(*sys.argv[1:]))
