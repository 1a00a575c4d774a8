"""Which of an element's arrays have a fixed shape, and so are not sequences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arrays import nest

Shape: TypeAlias = tuple[int, ...]

#: The fixed shapes by column name, which lets them follow a column that `map` moves. A column
#: without a name, or with a namesake of another shape, is entered by its path.
Shapes: TypeAlias = Mapping[Any, Shape]

#: In place of a shape: the arrays of a batch make one array if they are of one size.
ALIKE: Shape = (-1,)


def _key(path: nest.Path) -> Any:
    return path[-1] if path and isinstance(path[-1], str) else path


def shape_at(shapes: Shapes, path: nest.Path) -> Shape | None:
    return shapes[path] if path in shapes else shapes.get(_key(path))


def array_shapes(shapes: Shapes, element: nest.Nest) -> dict[nest.Path, Shape | None]:
    """Return the fixed shape of each of an element's arrays, or None for a sequence."""
    return {
        path: shape_at(shapes, path)
        for path, leaf in nest.walk(element)
        if isinstance(leaf, np.ndarray) and leaf.ndim
    }


def revised(shapes: Shapes, arrays: Mapping[nest.Path, Shape | None]) -> Shapes:
    """Return `shapes` after entering those of all the arrays in an element.

    >>> revised({"z": (1,)}, {(0, "x"): (2,), (1, "x"): None, (1, "y"): (3,), (1, "z"): None})
    {(0, 'x'): (2,), 'y': (3,)}
    """
    namesakes: dict[Any, set[Shape | None]] = {}
    for path, shape in arrays.items():
        namesakes.setdefault(_key(path), set()).add(shape)
    result = {key: s for key, s in shapes.items() if key not in namesakes and key not in arrays}
    for path, shape in arrays.items():
        if shape is not None:
            result[_key(path) if len(namesakes[_key(path)]) == 1 else path] = shape
    return result
