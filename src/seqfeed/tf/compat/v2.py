"""`tf.compat.v2`: another name for `seqfeed.tf`."""

from seqfeed.tf._missing_names import inheriting as _inheriting

__getattr__ = _inheriting("tf.compat.v2", "seqfeed.tf")


def enable_v2_behavior() -> None:
    """Do nothing, as there is no other behaviour."""
