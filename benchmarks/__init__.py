"""Speed beside the best peer (``python -m benchmarks``), and the accuracy studies."""
