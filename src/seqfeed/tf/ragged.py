"""`tf.ragged`: ragged tensors."""

# ruff: noqa: F401
from seqfeed.tf._ops.joining import stack_ragged as stack
from seqfeed.tf._ops.ragged import (
    constant,
    map_flat_values,
    range,
    row_splits_to_segment_ids,
    segment_ids_to_row_splits,
)
from seqfeed.tf._ops.selection import boolean_mask_ragged as boolean_mask
