import sys

from fairstep.cli import main

sys.exit(main())
