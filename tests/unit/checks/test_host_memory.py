"""A host generator's output is compared with a device's, so both must be aligned alike."""

import numpy as np
import pytest

from pytest_rocrand_tune.checks.c_api import aligned_like


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "uint64"])
def test_a_host_array_is_aligned_like_a_device_buffer_at_any_size(dtype):
    arrays = [aligned_like(np.ones(count, dtype)) for count in (*range(1, 40), 2**18 + 2**12)]
    assert {array.ctypes.data % 256 for array in arrays} == {0}
    assert [(array.dtype, array.size, array.any()) for array in arrays[:2]] == [
        (dtype, 1, 0),
        (dtype, 2, 0),
    ]
