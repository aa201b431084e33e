"""Learn a mixture of product distributions from noisy sketches."""
