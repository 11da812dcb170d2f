import os
import platform
import subprocess
import sys

import pytest
import torch

from aerograsp.pipeline.settings.load import load_settings
from aerograsp.policies.networks.precision import full_precision, mixed_precision
from helpers import policy_of


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86's instruction sets")
def test_libraries_that_are_held_to_avx2_get_float32_and_narrow_tiles():
    script = "from aerograsp.policies.networks import precision, tile_product; import torch\n"
    script += "with precision.mixed_precision(): product = torch.eye(2) @ torch.eye(2)\n"
    script += "print(product.dtype, tile_product.TILE_COLUMNS)"
    limits = {"ATEN_CPU_CAPABILITY": "avx2", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    ran = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | limits, capture_output=True, text=True
    )
    assert ran.stdout == "torch.float32 16\n", ran.stderr


@torch.no_grad()
def test_sampled_actions_are_in_float32_and_follow_the_distribution_that_the_loss_uses():
    teacher = policy_of(load_settings(["policy=teacher"]))
    hidden_state = torch.randn(1, 128, generator=(rng := torch.Generator().manual_seed(0))).expand(20_000, -1)
    with mixed_precision(), full_precision():
        actions = teacher.sample_action(hidden_state, rng)
    expected = teacher.distribution(hidden_state)
    standardised = (actions - expected.mean) / expected.stddev
    assert actions.dtype == torch.float32
    assert standardised.mean(dim=0).abs().max() < 0.03
    torch.testing.assert_close(standardised.T.cov(), torch.eye(8), atol=0.04, rtol=0)
