"""Cases for test_sweep.py: every operator and kernel of the library, each with a reference in f64."""

from sweep import attention, distributed, products, rows  # noqa: F401
