"""From a researcher's files to the batches that a network learns from."""
