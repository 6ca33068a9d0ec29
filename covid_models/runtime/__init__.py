"""What runs the networks: PyTorch on a GPU, or else OpenVINO, which needs no torch."""
