"""Made-up data sets in the folder layout of TensorFlow Datasets, for trying things offline."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

import seqfeed as sf

PORTUGUESE = "um dois três gato cão sol vejo grande árvore estrada hoje"
ENGLISH = "one two three cat dog sun see big tree road today"
WORDS = dict(zip(PORTUGUESE.split(), ENGLISH.split(), strict=True))


def _node(name: str, kind: str, content: Any) -> dict[str, Any]:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", kind: content}


def _dict(**features: Any) -> dict[str, Any]:
    return _node("features_dict.FeaturesDict", "featuresDict", {"features": features})


def _tensor(dtype: str, *shape: int) -> dict[str, Any]:
    return _node(
        "tensor_feature.Tensor", "tensor", {"dtype": dtype, "shape": {"dimensions": shape}}
    )


def _write(
    folder: Path, name: str, features: Any, splits: dict[str, list[Any]], **more: Any
) -> Path:
    folder.mkdir(parents=True)
    listed = []
    for split, rows in splits.items():
        shards = [rows[number::4] for number in range(4)]
        for number, shard in enumerate(shards):
            sf.write(folder / f"{name}-{split}.tfrecord-{number:05}-of-00004", shard)
        size = sum(path.stat().st_size for path in folder.glob(f"*-{split}.*"))
        listed.append({"name": split, "shardLengths": list(map(len, shards)), "numBytes": size})
    info = {"name": name, "version": folder.name, "fileFormat": "tfrecord", "splits": listed}
    (folder / "dataset_info.json").write_text(json.dumps(info | more))
    (folder / "features.json").write_text(json.dumps(features))
    return folder


def text_pairs(data_dir: Path, count: int = 2000) -> Path:
    """Word-for-word translations, under the name ted_hrlr_translate/pt_to_en."""
    random, known = np.random.default_rng(0), list(WORDS)
    picks = (random.integers(len(known), size=size) for size in random.integers(2, 30, size=count))
    sentences = ([known[number] for number in each] for each in picks)
    rows = [{"pt": " ".join(words), "en": " ".join(WORDS[w] for w in words)} for words in sentences]
    return _write(
        data_dir / "ted_hrlr_translate/pt_to_en/1.0.0",
        "ted_hrlr_translate",
        _node("translation_feature.Translation", "translation", {"languages": ["en", "pt"]}),
        {"train": rows[count // 20 :], "validation": rows[: count // 20]},
        configName="pt_to_en",
        supervisedKeys={"tuple": {"items": [{"featureKey": "pt"}, {"featureKey": "en"}]}},
    )


def episodes(data_dir: Path, count: int = 40, size: int = 64) -> Path:
    """RLDS episodes with JPEG frames, in which a bright square moves towards the middle."""
    from imagecodecs import jpeg8_encode

    random, rows = np.random.default_rng(0), []
    for number in range(count):
        length, table = (
            int(random.integers(20, 80)),
            random.integers(40, 90, (size, size, 3), np.uint8),
        )
        states = random.uniform(-1, 1, 2) * 0.98 ** np.arange(length)[:, None]
        frames = []
        for top, left in ((states + 1) * size * 3 / 8).astype(int):
            frame = table.copy()
            frame[top : top + size // 4, left : left + size // 4] = 240
            frames.append(jpeg8_encode(frame, level=95))
        steps = {
            "observation": {"image": frames, "state": states.astype(np.float32)},
            "action": -states.astype(np.float32),
            "is_last": np.arange(length) == length - 1,
        }
        rows.append({"episode_id": number, "steps": steps})
    shape = {"dimensions": [size, size, 3]}
    image = _node("image_feature.Image", "image", {"dtype": "uint8", "shape": shape})
    step = _dict(
        observation=_dict(image=image, state=_tensor("float32", 2)),
        action=_tensor("float32", 2),
        is_last=_tensor("bool"),
    )
    steps = _node("dataset_feature.Dataset", "sequence", {"feature": step, "length": -1})
    features = _dict(episode_id=_tensor("int64"), steps=steps)
    return _write(data_dir / "robot/1.0.0", "robot", features, {"train": rows})
