"""Does the interval of a claimed gain hold the truth? Whole searches among 20 settings, on a simulated machine.

Usage: python -m benchmarks.tuning.coverage [RUNS]
The settings do nothing, or differ by about as much as the noise, which is where picking the best flatters most.
"""

import math
import random
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from simulated_tuning import machine_with, tuned

ARM = f"{{name: x, tune: {{params: {{a: {list(range(1, 21))}}}}}}}"
SPREADS = (0.0, 0.03, 0.15)


class Outcome(NamedTuple):
    holds: bool
    is_claimed: bool
    bias: float
    bias_of_the_search: float


def simulated(spread: float, seed: int) -> Outcome | None:
    """None if the search kept the starting settings, of which no gain is measured."""
    draw = random.Random(f"{spread} {seed}")
    paces = [1.0, *(math.exp(draw.gauss(0, spread)) for _ in range(20))]
    machine = machine_with(lambda settings: 4 * paces[settings["a"]], seed=draw.randrange(2**32))
    with tempfile.TemporaryDirectory() as folder:
        results = tuned(Path(folder), machine, ARM, budget="30s")
    (search,) = results.searches.values()
    if not (claim := next((claim for claim in results.claims if claim.comparison == search.gain), None)):
        return None
    truth, gain = 1 / paces[search.places[0]], claim.speedup
    rates = {one.tried.places: one.items_per_s or 0 for one in search.candidates}
    holds = (gain.low or 0) <= truth <= (gain.high or math.inf)
    return Outcome(
        holds, claim.verdict == "faster", gain.value / truth - 1, rates[search.places] / rates[0,] / truth - 1
    )


def main(runs: str = "200") -> None:
    with ProcessPoolExecutor() as pool:
        for spread in SPREADS:
            found = list(filter(None, pool.map(simulated, [spread] * int(runs), range(int(runs)))))
            holds, claimed, bias, flattery = (sum(column) for column in zip(*found, strict=True))
            print(
                f"Spread {spread:.0%}: {len(found)} of {runs} runs measured a gain, and {holds} intervals held it "
                f"({holds / len(found):.1%}). {claimed} were `faster`, of which "
                f"{sum(one.holds and one.is_claimed for one in found)} held it. The gain was off by "
                f"{bias / len(found):+.2%} on average, and the search's own reading by {flattery / len(found):+.2%}.",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
