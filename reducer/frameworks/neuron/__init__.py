"""Whatever starts `neuronx-cc`: native PyTorch, `torch_neuronx.trace`, NxD, the JAX plugin."""
