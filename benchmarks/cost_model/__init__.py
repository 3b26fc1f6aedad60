"""Fits the weights of the GEMM cost model to timings on a GPU. See docs/cost-model.md."""
