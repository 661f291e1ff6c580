"""Gymnasium's single and vector interfaces, both over `batch.EnvBatch`."""
