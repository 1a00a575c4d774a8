"""`tf.autograph`. No source code is rewritten here, so its hints have little to do."""

from __future__ import annotations

import dis
import functools
import sys
from types import CodeType
from typing import Any

from seqfeed.tf._missing_names import namespace
from seqfeed.tf._tensors.graph import in_dataset_function


def do_not_convert(func: Any = None) -> Any:
    return do_not_convert if func is None else func


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Do nothing, as there is no conversion to report on."""


@functools.lru_cache(maxsize=256)
def _in_one_loop(code: CodeType, place: int) -> bool:
    jumps = (step for step in dis.get_instructions(code) if "BACKWARD" in step.opname)
    return len({step.argval for step in jumps if step.argval <= place <= step.offset}) == 1


def set_loop_options(
    parallel_iterations: Any = None,
    swap_memory: Any = None,
    maximum_iterations: Any = None,
    shape_invariants: Any = None,
) -> None:
    """Raise where TensorFlow would end the loop early, which a Python loop cannot be made to."""
    if maximum_iterations is None or not in_dataset_function():  # Eagerly, it has no effect.
        return
    caller = sys._getframe(1)
    if _in_one_loop(caller.f_code, caller.f_lasti):  # Or else its rounds cannot be told apart.
        variables, key = caller.f_locals, f"<rounds at {caller.f_lasti}>"
        variables[key] = variables.get(key, 0) + 1
        if variables[key] > maximum_iterations:
            raise NotImplementedError(
                f"seqfeed.tf cannot stop a loop at maximum_iterations={int(maximum_iterations)}; "
                "put the limit into the loop's range or condition"
            )


autograph = namespace(
    "tf.autograph",
    experimental=namespace(
        "tf.autograph.experimental",
        do_not_convert=do_not_convert,
        set_loop_options=set_loop_options,
    ),
    set_verbosity=set_verbosity,
)
