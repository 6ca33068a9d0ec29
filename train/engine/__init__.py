"""The training loop, its losses and checkpoints, and calibration."""
