"""Times each job beside its baseline: `python -m benchmarks`."""
