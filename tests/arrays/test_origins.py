"""Origins that are kept as runs of records give the same array as any others."""

import numpy as np
import pytest

from seqfeed.arrays.blocks import Records
from seqfeed.arrays.origins import Stretches


@pytest.mark.parametrize("rows", np.s_[:, 1:, :3, 1:4, -2:, 2:2, 3:99, ::2, ::-1])
def test_any_slice_of_records_keeps_their_origins(rows):
    runs = Stretches([(7, 10, np.array([0, 20])), (8, 0, np.array([5, 25, 45]))])
    records = Records(np.zeros(5, np.uint8), np.arange(5), np.arange(1, 6), runs)
    expected = [[7, 10, 0], [7, 11, 20], [8, 0, 5], [8, 1, 25], [8, 2, 45]]
    assert records.take(rows).origins.tolist() == expected[rows]
