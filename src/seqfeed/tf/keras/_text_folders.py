"""A dataset from a folder of text files, with one folder within it for each class."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from seqfeed.arguments import one_of
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._io import files
from seqfeed.tf._ops.creation import one_hot
from seqfeed.tf._ops.strings import substr
from seqfeed.tf._tensors.convert import tensor


def _text_files(folder: str, follow_links: bool) -> list[str]:
    walk = files.walk(folder) if "://" in folder else os.walk(folder, followlinks=follow_links)
    found = (files.join(root, name) for root, _, names in sorted(walk) for name in sorted(names))
    return [path for path in found if path.lower().endswith(".txt")]


def _labelled(
    folder: str, labels: Any, class_names: Any, follow_links: bool
) -> tuple[list[str], Any, Any]:
    """Return the paths, their labels and the names of the classes."""
    names = files.listdir(folder)
    if isinstance(labels, str):
        one_of("labels", labels, "inferred", None)
        names = [n for n in names if n[0] != "." and files.isdir(files.join(folder, n))]
        if missing := set(class_names or ()) - set(names):
            raise ValueError(f"{folder} has no folder for the classes {sorted(missing)}")
        names = list(class_names or names)
        groups = [_text_files(files.join(folder, name), follow_links) for name in names]
        ids = np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, groups)))
        return [path for group in groups for path in group], ids, names
    if class_names:
        raise ValueError('class_names needs labels="inferred"')
    paths = _text_files(folder, follow_links)
    if labels is None:
        return paths, None, None
    if len(labels) != len(paths):
        raise ValueError(f"there are {len(labels)} labels for {len(paths)} files")
    return paths, tensor(labels)._array, list(map(str, sorted(set(labels))))


def text_dataset_from_directory(
    directory: Any,
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Any = None,
    batch_size: int | None = 32,
    max_length: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    verbose: bool = True,
) -> Any:
    """Return batches of the .txt files' contents and labels. A seed gives Keras's own split."""
    one_of("label_mode", label_mode, "int", "categorical", "binary", None)
    one_of("subset", subset, "training", "validation", "both", None)
    if bool(validation_split) != bool(subset) or not 0 <= (validation_split or 0) < 1:
        raise ValueError("subset and a validation_split between 0 and 1 must come together")
    if subset and shuffle and seed is None:
        raise ValueError("a shuffled split needs a seed, or its parts would overlap")
    folder = files.path_text(directory)
    paths, ids, names = _labelled(folder, labels if label_mode else None, class_names, follow_links)
    if ids is not None and label_mode == "binary":
        if len(names) != 2:
            raise ValueError(f'label_mode="binary" needs two classes, not {names}')
        ids = ids.astype(np.float32)[:, None]
    count = len(paths)
    order = (
        np.random.RandomState(seed).permutation(count) if shuffle and subset else np.arange(count)
    )
    training, validation = np.split(order, [count - int((validation_split or 0) * count)])

    def read(path: Any, label: Any = None) -> Any:
        text = files.read_file(path)
        text = text if max_length is None else substr(text, 0, max_length)
        if label is None:
            return text
        return text, one_hot(label, len(names)) if label_mode == "categorical" else label

    def dataset(rows: Any, shuffled: bool) -> Any:
        if not len(rows):
            raise ValueError(f"{folder} has too few .txt files: {count}")
        chosen = [paths[row] for row in rows]
        made = Dataset.from_tensor_slices(chosen if ids is None else (chosen, ids[rows]))
        made = (made.shuffle(len(rows), seed) if shuffled else made).map(read)
        made = made if batch_size is None else made.batch(batch_size)
        vars(made).update(class_names=names)
        return made

    if subset == "both":
        return [dataset(training, shuffle), dataset(validation, False)]
    return dataset(validation if subset == "validation" else training, shuffle)
