"""The measurements that the docs quote. Run one from the checkout: `python -m benchmarks.accuracy.identical_arms OUT`.

They share the tests' planted faults and simulated hosts, so this package puts those on the path, as pytest does.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "tests/support")]
