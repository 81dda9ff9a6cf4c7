"""The CUDA graph fast path for NVIDIA GPUs."""
