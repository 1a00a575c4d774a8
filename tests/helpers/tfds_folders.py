"""Small TFDS folders, written without TFDS."""

import json

import imagecodecs
import numpy as np

import seqfeed as sf


def node(name, kind, content):
    return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", kind: content}


def shape(*sizes):
    return {"dimensions": [str(-1 if size is None else size) for size in sizes]} if sizes else {}


def tensor(dtype, *sizes, **more):
    return node("Tensor", "tensor", {"dtype": dtype, "shape": shape(*sizes), **more})


def image(*sizes):
    return node("Image", "image", {"dtype": "uint8", "shape": shape(*sizes)})


def sequence(feature, name="Sequence"):
    return node(name, "sequence", {"feature": feature, "length": "-1"})


def dictionary(**features):
    return node("FeaturesDict", "featuresDict", {"features": features})


def prepare(folder, features, *, info=None, **splits):
    """Each split is a list of shards, and each shard a list of rows."""
    folder.mkdir(parents=True, exist_ok=True)
    listed = []
    for split, shards in splits.items():
        for number, rows in enumerate(shards):
            sf.write(folder / f"set-{split}.tfrecord-{number:05}-of-{len(shards):05}", rows)
        listed.append({"name": split, "shardLengths": [str(len(rows)) for rows in shards]})
    about = {"name": "set", "version": folder.name, "splits": listed, **(info or {})}
    (folder / "dataset_info.json").write_text(json.dumps(about))
    (folder / "features.json").write_text(json.dumps(features))
    return folder


def numbers(folder, first=0, **lengths):
    """Splits whose records count up in `x`."""
    counter = iter(range(first, 10**6))
    splits = {
        split: [[{"x": next(counter)} for _ in range(length)] for length in shards]
        for split, shards in lengths.items()
    }
    return prepare(folder, dictionary(x=tensor("int32")), **splits)


def png(value, height=2, width=3):
    return imagecodecs.png_encode(np.full((height, width, 3), value, np.uint8))


def episodes(folder, lengths=(3, 5, 1, 4), broken=()):
    """In step s of episode e, `t` and every pixel are 10 e + s."""
    rows = []
    for e, length in enumerate(lengths):
        times = [10 * e + s for s in range(length)]
        frames = [b"broken" if t in broken else png(t) for t in times]
        steps = {
            "t": times,
            "action": [[t, -t] for t in map(float, times)],
            "seen": {"image": frames},
        }
        rows.append({"id": e, "steps": steps})
    step = dictionary(
        t=tensor("int32"), action=tensor("float32", 2), seen=dictionary(image=image(2, 3, 3))
    )
    features = dictionary(id=tensor("int64"), steps=sequence(step, "Dataset"))
    return prepare(folder, features, train=[rows[:2], rows[2:]])
