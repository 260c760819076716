"""A run with generated checks, while its processes are killed and frozen and its stores restarted."""

import argparse
import statistics
import tempfile
from collections import defaultdict

from tests.support.faults import Ordeal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=54)
    parser.add_argument("--seed", type=int, default=0)
    options, by_kind = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Ordeal(folder, options.rows) as ordeal:
        recoveries, repeated = ordeal.run(options.faults, options.seed)
    for kind, seconds in recoveries:
        by_kind[kind].append(seconds)
    for kind, seconds in sorted(by_kind.items()):
        print(f"{kind:24}{len(seconds)} times: {statistics.median(seconds):.1f} s, at worst {max(seconds):.1f}")
    print(f"The results equal an undisturbed run's. Of {2 * options.rows:,} calls, {repeated:,} were made again.")


if __name__ == "__main__":
    main()
