"""`tf.compat.v1`: all of `seqfeed.tf`, and here the names that TensorFlow 1 defined differently."""

from seqfeed.tf._data import readers as _readers
from seqfeed.tf._data import transformations as _transformations
from seqfeed.tf._io import parsing as _parsing
from seqfeed.tf._io import writer as _writer
from seqfeed.tf._missing_names import inheriting as _inheriting
from seqfeed.tf._missing_names import variant as _variant
from seqfeed.tf._ops import creation as _creation
from seqfeed.tf._ops import reductions as _reductions
from seqfeed.tf._ops import removed as _removed
from seqfeed.tf._ops import reshaping as _reshaping
from seqfeed.tf._ops import selection as _selection
from seqfeed.tf._ops import strings as _strings
from seqfeed.tf._ops.removed import respelled as _respelled

_REDUCTIONS = ("all", "any", "logsumexp", "max", "mean", "min", "prod", "sum")
(
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
) = (
    _respelled(
        getattr(_reductions, f"reduce_{name}"),
        "input_tensor axis keepdims name reduction_indices keep_dims",
        reduction_indices="axis",
        keep_dims="keepdims",
    )
    for name in _REDUCTIONS
)
argmax = _respelled(_reductions.argmax, "input axis name dimension output_type", dimension="axis")
argmin = _respelled(_reductions.argmin, "input axis name dimension output_type", dimension="axis")
boolean_mask = _respelled(_selection.boolean_mask, "tensor mask name axis")
convert_to_tensor = _respelled(
    _creation.convert_to_tensor, "value dtype name dtype_hint", preferred_dtype="dtype_hint"
)
expand_dims = _respelled(_reshaping.expand_dims, "input axis name dim", dim="axis")
gather = _respelled(_selection.gather, "params indices validate_indices name axis batch_dims")
gather_nd = _respelled(_selection.gather_nd, "params indices name batch_dims")
ones_like = _respelled(_creation.ones_like, "input dtype name", tensor="input")
shape = _respelled(_reshaping.shape, "input name out_type")
size = _respelled(_reshaping.size, "input name out_type")
squeeze = _respelled(_reshaping.squeeze, "input axis name squeeze_dims", squeeze_dims="axis")
where, where_v2 = _removed.where, _selection.where
zeros_like = _respelled(_creation.zeros_like, "input dtype name", tensor="input")

data = _variant(
    "tf.compat.v1.data",
    "seqfeed.tf.data",
    get_output_shapes=_transformations.get_output_shapes,
    get_output_types=_transformations.get_output_types,
    make_initializable_iterator=_transformations.make_one_shot_iterator,
    make_one_shot_iterator=_transformations.make_one_shot_iterator,
)
io = _variant(
    "tf.compat.v1.io",
    "seqfeed.tf.io",
    TFRecordCompressionType=_writer.TFRecordCompressionType,
    parse_example=_parsing.v1_parse_example,
    parse_single_example=_parsing.v1_parse_single_example,
    tf_record_iterator=_readers.tf_record_iterator,
)
strings = _variant(
    "tf.compat.v1.strings",
    "seqfeed.tf.strings",
    length=_respelled(_strings.length, "input name unit"),
    reduce_join=_removed.reduce_join,
    split=_removed.split_strings,
    substr=_removed.substr,
    to_number=_removed.string_to_number,
)


def enable_eager_execution(config: object = None) -> None:
    """Do nothing, as operations always run eagerly."""


def disable_eager_execution() -> None:
    """Raise, as a program that goes on would take each element for a node of a graph."""
    raise NotImplementedError(
        "seqfeed.tf always runs eagerly, and has no graphs or sessions. Remove this call, and "
        "replace a loop around sess.run by `for batch in dataset`; see docs/tensorflow.md"
    )


disable_v2_behavior = disable_eager_execution

__getattr__ = _inheriting("tf.compat.v1", "seqfeed.tf")
