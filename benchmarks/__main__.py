"""Prints the chosen benchmarks as a Markdown table."""

import argparse
import contextlib
import logging
import sys
import warnings

from benchmarks.commands import commands, scaling
from benchmarks.devices import devices
from benchmarks.papers import defn, distances, fundus, training
from benchmarks.readers import readers
from benchmarks.timing import ON_GPU, hardware

GROUPS = {group.__name__: group for group in (defn, fundus, training, distances, commands, scaling, readers, devices)}
DEFAULT = ["defn", "fundus", "training", "devices"] if ON_GPU else [name for name in GROUPS if name != "devices"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=DEFAULT, help=f"default: {' '.join(DEFAULT)}")
    names, table = parser.parse_args().only, sys.stdout
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    print(f"{hardware()}\n\n| job | ours | baseline | result |\n| --- | --- | --- | --- |")
    with contextlib.redirect_stdout(sys.stderr):
        for name in names:
            for row in GROUPS[name]():
                print(f"| {row.job} | {row.ours} | {row.baseline} | {row.result} |", file=table, flush=True)
