"""Makes kernels obey autograd, the dispatcher and torch.compile. `tilec.ops.operator` is the front of it."""
