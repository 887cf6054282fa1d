"""The process of one job."""

import sys

from fairstep.startup import lasting_imports

with lasting_imports():
    from fairstep.workflow.jobs import main

    if sys.argv[1] == "report":  # It may have been started early, for this.
        import fairstep.workflow.publish  # noqa: F401

sys.exit(main(*sys.argv[1:]))
