"""A script that prints which BLAS numpy uses, and its GFLOP/s on one thread and as the shell leaves it."""

import json
import time

import numpy as np
import threadpoolctl

SIZE, SECONDS = 1024, 0.4


def best_gflops() -> float:
    a = np.random.default_rng(0).random((SIZE, SIZE), dtype=np.float32)
    b, times = a.copy(), list[float]()
    while len(times) < 3 or sum(times) < SECONDS:
        began = time.perf_counter()
        np.matmul(a, b)
        times.append(time.perf_counter() - began)
    return 2 * SIZE**3 / min(times) / 1e9


if __name__ == "__main__":
    pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    names = (" ".join(filter(None, map(pool.get, ("internal_api", "version", "architecture")))) for pool in pools)
    accelerate = "accelerate" in json.dumps(np.show_config("dicts")).lower()
    library = next(names, "Accelerate" if accelerate else "")
    found = {"library": library, "accelerate": accelerate, "all": best_gflops()}
    with threadpoolctl.threadpool_limits(1):
        print(json.dumps(found | {"one": best_gflops()}))
