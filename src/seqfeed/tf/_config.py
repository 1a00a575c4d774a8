"""`tf.config`, as far as input programs ask about it."""

from __future__ import annotations

from typing import NamedTuple

from seqfeed.tf._missing_names import namespace
from seqfeed.tf._ops.calls import run_functions_eagerly


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """Return the CPU, since nothing here runs on any other device that the machine may have."""
    return [PhysicalDevice("/physical_device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


config = namespace(
    "tf.config",
    experimental=namespace("tf.config.experimental", list_physical_devices=list_physical_devices),
    list_physical_devices=list_physical_devices,
    run_functions_eagerly=run_functions_eagerly,
)
