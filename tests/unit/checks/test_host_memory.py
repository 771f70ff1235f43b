"""A host generator's output is compared with a device's, so both must be aligned alike."""

import numpy as np
import pytest

from pytest_rocrand_tune.checks.c_api import aligned_like


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "uint64"])
def test_it_is_aligned_as_a_gpu_aligns_wherever_the_heap_stands(dtype):
    arrays = [aligned_like(np.ones(count, dtype)) for count in (*range(1, 40), 2**18 + 2**12)]
    assert {x.ctypes.data % 256 for x in arrays} == {0}
    assert [(x.dtype, x.size, x.any()) for x in arrays[:2]] == [(dtype, 1, 0), (dtype, 2, 0)]
