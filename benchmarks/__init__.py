"""The benchmark behind docs/performance.md. Run it as `python -m benchmarks`."""
