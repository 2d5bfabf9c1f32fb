"""Times each workload in two processes, since Triton chooses its interpreter as it is imported.

A time is the least CPU time, over all threads, of a few launches after the first. Both sides' results are checked.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time

ROUNDS = 3


def measure() -> dict[str, float]:
    import gpuharness
    import torch
    from workloads import WORKLOADS

    torch.set_num_threads(1)
    times = {}
    with contextlib.nullcontext() if os.environ["TRITON_INTERPRET"] == "1" else gpuharness.emulate():
        for name, prepare in WORKLOADS.items():
            launch, out, expected = prepare()
            launch()
            torch.testing.assert_close(out.float(), expected, atol=0.02, rtol=0.02)
            seconds = []
            for _ in range(ROUNDS):
                start = time.process_time()
                launch()
                seconds.append(time.process_time() - start)
            times[name] = min(seconds)
    return times


def measure_apart(is_interpreted: bool) -> dict[str, float]:
    environment = {**os.environ, "TRITON_INTERPRET": str(int(is_interpreted))}
    return json.loads(subprocess.check_output([sys.executable, "-BW", "ignore", __file__, "measure"], env=environment))


def main() -> None:
    theirs, ours = measure_apart(True), measure_apart(False)
    ratios = {name: theirs[name] / ours[name] for name in ours}
    for name, ratio in ratios.items():
        print(f"interpreter / emulator: {name}\t{ratio:.2f}\t-\t{theirs[name] * 1e3:.0f} ms, {ours[name] * 1e3:.0f} ms")
    print(f"interpreter / emulator: geometric mean\t{statistics.geometric_mean(ratios.values()):.2f}\t>= 1\t")


if __name__ == "__main__":
    if sys.argv[1:] == ["measure"]:
        print(json.dumps(measure()))
    else:
        main()
