"""Decoding happens after every choice of steps and rows, and gives what it would have before."""

import numpy as np
import pytest
import tfds_folders as make
from hypothesis import given
from hypothesis import strategies as st
from support import through_json

import seqfeed as sf
from seqfeed.arrays import nest
from seqfeed.features import image


@pytest.fixture
def decoded(monkeypatch):
    """The first pixel of each image that has been decoded."""
    seen, decode = [], image._decode_into

    def counting(data, plan, out):
        decode(data, plan, out)
        seen.append(int(out.flat[0]))

    monkeypatch.setattr(image, "_decode_into", counting)
    return seen


def pixels(elements):
    frames = (row["steps"]["seen"]["image"] for row in elements)
    return [int(x) for f in frames for x in getattr(f, "flat_values", f)[:, 0, 0, 0]]


def by_metadata(folder):
    return sf.read_tfds(folder)


def by_transform(folder):
    return sf.read_tfds(folder, decode=False).transform(image=sf.Image((2, 3, 3)))


CHOICES = {
    "windows": lambda d: d.windows(2, stride=3),
    "shuffled windows": lambda d: d.windows(2, stride=3).shuffle(seed=0).take(3),
    "crop": lambda d: d.shuffle(seed=0).crop(2, seed=0),
    "slices": lambda d: d.slice_steps(1).slice_steps(stop=1, columns="steps"),
    "filter_steps": lambda d: d.filter_steps(lambda c: c["steps"]["t"] % 2 == 0),
    "where": lambda d: d.where(lambda c: c["id"] == 1).select("steps"),
    "assign": lambda d: d.assign(n=lambda c: c["steps"]["t"].lengths).crop(1, seed=0),
    "split": lambda d: d.split([0.5, 0.5], key="id", seed=1)[0].repeat(2).crop(1, seed=0),
    "by length": lambda d: (
        d.assign(n=lambda c: c["steps"]["t"].lengths)
        .batch_by_length(1, by="n")
        .distribute(1, 2)
        .unbatch()
    ),
    "a rank": lambda d: d.windows(2).shuffle(4, seed=0).batch(2).distribute(1, 2),
}


@pytest.mark.parametrize("source", [by_metadata, by_transform])
@pytest.mark.parametrize("choice", CHOICES)
def test_only_the_frames_that_are_delivered_are_decoded(tmp_path, decoded, source, choice):
    rows = list(CHOICES[choice](source(make.episodes(tmp_path))))
    steps = [row["steps"]["t"] for row in rows]
    times = [int(t) for each in steps for t in getattr(each, "flat_values", each)]
    assert pixels(rows) == times != []
    assert sorted(decoded) == sorted(times)


@pytest.mark.parametrize("source", [by_metadata, by_transform])
def test_an_error_names_the_step_in_the_record_after_any_cuts(tmp_path, source):
    episodes = source(make.episodes(tmp_path, broken=[13]))
    assert len(pixels(episodes.slice_steps(stop=3))) == 10
    with pytest.raises(sf.DataError, match=r"00000-of-00002, record 1 .*'image', step 3: this is"):
        list(episodes.slice_steps(1).windows(2).shuffle(seed=0).batch(2))


@pytest.mark.parametrize("source", [by_metadata, by_transform])
def test_shuffled_windows_resume(tmp_path, source):
    def recipe():
        return source(tmp_path).windows(2).shuffle(seed=0).batch(2)

    make.episodes(tmp_path)
    before, after = iter(recipe()), iter(recipe())
    head = [next(before), next(before)]
    after.load_state_dict(through_json(before.state_dict()))
    assert pixels([*head, *after]) == pixels(recipe())


def test_what_is_decoded_after_batching_by_length_is_padded():
    rows = sf.from_slices({"clip": [b"abc", b"d", b"efgh", b"ij"], "samples": [3, 1, 4, 2]})
    batches = rows.transform(clip=sf.Raw("uint8")).batch_by_length(2, by="samples")
    assert sorted(batch["clip"].values.shape for batch in batches) == [(2, 2), (2, 4)]


def brightest(columns):
    return np.max(columns["image"][:, :, 0, 0, 0], axis=1, initial=0) > 1


STAGES = [
    lambda d: d.windows(2, min_length=1, columns="seen"),
    lambda d: d.crop(2, seed=0, columns=["image", "frames"]),
    lambda d: d.crop(2, seed=0, columns="clip"),
    lambda d: d.slice_steps(1, columns="fixed"),
    lambda d: d.slice_steps(stop=2),
    lambda d: d.where(lambda c: brightest(c["seen"])),
    lambda d: d.where(lambda c: c["clip"].lengths > 0),
    lambda d: d.filter_steps(lambda c: c["seen"]["frames"][:, :, 0] > 0, columns="seen"),
    lambda d: d.assign(copy=lambda c: c["seen"]),
    lambda d: d.assign(fixed=lambda c: c["words"]),
    lambda d: d.transform(clip=np.negative),
    lambda d: d.select("seen", "clip", "fixed", "words"),
    lambda d: d.shuffle(seed=0),
    lambda d: d.map(dict),
    lambda d: d.take(3),
]


def outcome(dataset):
    try:
        return [nest.map_leaves(lambda x: x.tolist() if len(x) else [], row) for row in dataset]
    except sf.SchemaError as error:
        return type(error)


@given(st.lists(st.sampled_from(STAGES), max_size=4), st.booleans())
def test_the_elements_are_those_of_decoding_first(stages, through_map):
    steps = [range(n, 2 * n) for n in (3, 1, 2, 4)]
    seen = {
        "image": [[make.png(s) for s in each] for each in steps],
        "frames": [[bytes([s % 2, s]) for s in each] for each in steps],
    }
    words = [[b"word"] * len(each) for each in steps]
    rows = sf.from_slices(
        {"seen": seen, "clip": list(map(bytes, steps)), "fixed": [b"abc"] * 4, "words": words}
    )
    late = (rows.map(dict) if through_map else rows).transform(
        image=sf.Image(), fixed=sf.Raw("int8", 3)
    )
    late = late.transform(frames=sf.Raw("int8", 2), clip=sf.Raw("int8"))
    first = late.cache()
    for stage in stages:
        late, first = stage(late), stage(first)
    assert outcome(late) == outcome(first)
