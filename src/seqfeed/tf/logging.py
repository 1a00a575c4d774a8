"""`tf.logging` of TensorFlow 1, over the logger that `tf.get_logger` returns."""

# ruff: noqa: F401
import collections as _collections
import logging as _logging
import sys as _sys
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any as _Any

from seqfeed.tf._ops.calls import get_logger as _get_logger

_logger = _get_logger()
_calls: _collections.Counter[tuple[str, int]] = _collections.Counter()

debug, info, error, fatal = _logger.debug, _logger.info, _logger.error, _logger.critical
warn = warning = _logger.warning
log = vlog = _logger.log
get_verbosity = _logger.getEffectiveLevel


def set_verbosity(v: _Any) -> None:
    _logger.setLevel(v)
    if not _logger.hasHandlers():  # Python alone shows nothing below a warning.
        _logger.addHandler(_logging.StreamHandler())


def log_if(level: int, msg: _Any, condition: _Any, *args: _Any) -> None:
    if condition:
        log(level, msg, *args)


def _earlier_calls() -> int:
    caller = _sys._getframe(2)
    _calls[place := (caller.f_code.co_filename, caller.f_lineno)] += 1
    return _calls[place] - 1


def log_first_n(level: int, msg: _Any, n: int, *args: _Any) -> None:
    log_if(level, msg, _earlier_calls() < n, *args)


def log_every_n(level: int, msg: _Any, n: int, *args: _Any) -> None:
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def flush() -> None:
    for handler in _logger.handlers:
        handler.flush()
