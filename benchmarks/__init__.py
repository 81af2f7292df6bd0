"""The benchmark behind tools/bench. docs/performance.md describes it."""
