"""Logging, and AutoGraph's hints for loops."""

import pytest

import seqfeed.tf as tf


def test_logging_follows_the_verbosity_and_counts_calls(caplog):
    before = tf.get_logger().level
    try:
        tf.logging.set_verbosity(tf.logging.INFO)
        tf.logging.debug("hidden")
        for step in range(4):
            tf.logging.log_first_n(tf.logging.INFO, "first %d", 1, step)
            tf.compat.v1.logging.log_every_n(tf.logging.WARN, "every %d", 3, step)
    finally:
        tf.logging.set_verbosity(before)
    assert caplog.messages == ["first 0", "every 0", "every 3"]


def test_a_loop_is_never_run_silently_past_its_maximum_iterations():
    def total(n):
        result = n * 0
        for i in tf.range(n):
            tf.autograph.experimental.set_loop_options(maximum_iterations=3)
            result += i
        return result

    assert [int(x) for x in tf.data.Dataset.range(4).map(total)] == [0, 0, 1, 3]
    with pytest.raises(NotImplementedError, match="maximum_iterations=3"):
        list(tf.data.Dataset.range(5).map(total))
    assert int(total(tf.constant(5))) == 10  # As in eager TensorFlow.
