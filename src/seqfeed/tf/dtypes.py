"""`tf.dtypes`: the element types."""

# ruff: noqa: F401
from seqfeed.tf._ops.elementwise import cast, saturate_cast
from seqfeed.tf._tensors import dtypes as _dtypes
from seqfeed.tf._tensors.dtypes import (
    DType,
    as_dtype,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)

bool, double, half = _dtypes.bool_, float64, float16
