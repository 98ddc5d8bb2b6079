"""torchax lowers a grouped, transposed convolution wrongly."""

import numpy as np
import torch
import torchax
from torch import nn

torch.manual_seed(0)
decoder = nn.Sequential(nn.Conv1d(2, 4, 1), nn.Tanh(), nn.ConvTranspose1d(4, 4, 2, groups=2))
x = torch.randn(1, 2, 5)
want = decoder(x).detach().numpy()
torchax.enable_globally()
got = decoder.to("jax")(x.to("jax"))
np.testing.assert_allclose(got.jax(), want, atol=1e-3)
