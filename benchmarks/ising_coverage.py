"""The coverage of the sampled intervals of `ising`, against known values.

python -m benchmarks.ising_coverage DIRECTORY 'torus32_*' --seeds 200 --epsilon 0.05

DIRECTORY contains expected.json and large.json.
"""

import argparse
import fnmatch
import time
from collections import Counter
from pathlib import Path

from samplercheck.audit.ising import ising_divergences
from tests.ising.known_models import load_reference_cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("patterns", nargs="+")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--epsilon", type=float, default=0.05)
    parser.add_argument("--oracle", default="auto")
    parser.add_argument("--max-samples", type=int)
    parser.add_argument("--divergences", type=lambda text: text.split(","), help="default: all that are known")
    arguments = parser.parse_args()
    settings = {
        "epsilon": arguments.epsilon,
        "oracle": arguments.oracle,
        "max_samples": arguments.max_samples,
        "jobs": 1,
    }
    for case, (nu, mu, truth, _) in load_reference_cases(arguments.directory).items():
        if not any(fnmatch.fnmatch(case, pattern) for pattern in arguments.patterns):
            continue
        names = [name for name in arguments.divergences or truth if name in truth]
        counts = Counter[str]()
        miss_counts = Counter[str]()
        reason_counts = Counter[str]()
        start_time = time.process_time()
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            for name, result in ising_divergences(nu, mu, names, seed=seed, **settings).divergences.items():
                counts[result.basis] += 1
                if result.basis == "unreliable":
                    reason_counts[str(result.reason)[:60]] += 1
                elif result.basis != "exact":
                    counts["intervals"] += 1
                    counts["not converged"] += not result.converged
                    miss_counts[name] += not result.log10_lower - 1e-12 <= truth[name] <= result.log10_upper + 1e-12
        coverage = f"{1 - miss_counts.total() / counts['intervals']:.1%}" if counts["intervals"] else "-"
        seconds = (time.process_time() - start_time) / arguments.seeds
        print(
            f"{case}: coverage {coverage}, most misses {miss_counts.most_common(2)}, "
            f"{dict(counts)}, {seconds:.2f} s per run"
        )
        for reason, count in reason_counts.most_common(2):
            print(f"    {count} x {reason}")


if __name__ == "__main__":
    main()
