import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aerograsp.envs.utils.arrays import dot, into, norm


@given(st.integers(0, 1000), st.integers(0, 9))
def test_the_compiled_arithmetic_is_numpys(seed, worlds):
    frames, (a, b, _) = (
        np.random.default_rng(seed).normal(size=shape) for shape in ((worlds, 3, 3), (3, worlds, 3))
    )
    np.testing.assert_allclose(dot(a, b), (a * b).sum(axis=1))
    np.testing.assert_allclose(norm(frames[:, :2, 0]), np.linalg.norm(frames[:, :2, 0], axis=1))
    np.testing.assert_allclose(into(frames, b), np.einsum("nji,nj->ni", frames, b))
