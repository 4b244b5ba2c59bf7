"""The order in which kernels are launched."""
