"""Random numbers for each element: ours come out again, and others are refused where they must."""

import itertools
import random

import numpy as np
import pytest
from support import resumed, tiny_blocks, values

import seqfeed as sf

ROWS = sf.from_slices({"id": np.arange(96), "x": [[n] * (5 + n % 9) for n in range(96)]})


def draw(row, rng):
    return {"id": row["id"], "u": rng.integers(2**60)}


def draws(elements):
    pairs = (zip(np.ravel(each["id"]), np.ravel(each["u"]), strict=True) for each in elements)
    return dict(itertools.chain.from_iterable(pairs))


def test_draws_differ_between_elements_epochs_seeds_and_stages():
    once = ROWS.random_map(draw, seed=0)
    inner = sf.from_slices([0, 1]).flat_map(lambda _: once)
    others = [ROWS.random_map(draw, seed=1), ROWS.random_map(draw), once.random_map(draw, seed=0)]
    numbers = [row["u"] for dataset in (once, once, inner, *others) for row in dataset]
    assert len(set(numbers)) == len(numbers) == 7 * 96
    assert ROWS.random_map(draw, seed=0)[0] == {"id": 0, "u": 519633060249057608}


def test_draws_do_not_depend_on_how_the_work_is_done(monkeypatch):
    def drawn(**options):
        return ROWS.random_map(draw, seed=0, **options)

    expected = draws(drawn())
    tiny_blocks(monkeypatch, 3)
    assert draws(drawn(threads=3).prefetch()) == draws(drawn().shuffle(seed=1)) == expected
    assert draws(drawn()[i] for i in range(96)) == expected
    for world in (1, 2, 3):
        after = (drawn().batch(5).distribute(rank, world) for rank in range(world))
        before = (ROWS.distribute(rank, world).random_map(draw, seed=0) for rank in range(world))
        assert draws(itertools.chain(*after)) == draws(itertools.chain(*before)) == expected


def test_a_position_after_distribute_keeps_the_draws_on_other_ranks():
    def share(rank, world):
        return ROWS.distribute(rank, world).random_map(draw, seed=0)

    iterator = iter(share(0, 2))
    list(itertools.islice(iterator, 6))
    rest = draws(itertools.chain(*(resumed(share(r, 3), iterator.state_dict()) for r in range(3))))
    assert rest == {n: u for n, u in draws(share(0, 1)).items() if n >= 12}


def test_without_reshuffle_an_element_keeps_its_draws():
    fixed = ROWS.filter(len).random_map(draw, seed=0, reshuffle=False).shuffle(seed=0)
    assert draws(fixed) == draws(fixed)
    with pytest.raises(ValueError, match=r"before shuffle\(\)"):
        ROWS.shuffle(seed=0).random_map(draw, reshuffle=False)


def test_a_tuple_is_unpacked_before_the_generator():
    pairs = sf.from_slices(([1], [2]))
    assert list(pairs.random_map(lambda a, b, rng: a + b)) == [3]
    assert list(pairs.random_map(lambda pair, rng: sum(pair))) == [3]


GENERATOR = np.random.default_rng(0)


def cropping(length):
    return ROWS.map(lambda row: {**row, "x": row["x"][: length(row)]})


UNREPEATABLE = [
    lambda: cropping(lambda _: random.randint(1, 5)).batch_by_length(4),
    lambda: (
        ROWS.map(lambda r: {**r, "share": random.random()})
        .map(lambda r: {"x": r["x"][: 1 + int(5 * r["share"])]})
        .batch_by_length(4)
    ),
    lambda: cropping(lambda _: np.random.randint(1, 5)).pack(9).batch(2),
    lambda: cropping(lambda _: GENERATOR.integers(1, 5)).batch_by_length(4),
    lambda: cropping(lambda _: np.random.default_rng().integers(1, 5)).batch_by_length(4),
    lambda: ROWS.filter(lambda _: random.random() < 0.7).shuffle(40, seed=0).batch(2),
    lambda: ROWS.transform(id=np.random.permutation).batch_by_length(4),
    lambda: ROWS.flat_map(lambda row: (n for n in row["x"][random.randint(0, 4) :])).batch(3),
    lambda: sf.from_generator(lambda: random.sample(range(96), 96)).batch(4),
]


@pytest.mark.parametrize("make", UNREPEATABLE)
def test_other_random_numbers_are_refused_where_choices_must_come_out_again(make):
    random.seed(0)
    np.random.seed(0)
    assert list(make())
    with pytest.raises(sf.DataError, match="random_map"):
        list(make().distribute(0, 2))
    iterator = iter(make())
    next(iterator)
    with pytest.raises((sf.DataError, sf.StateError), match="random_map"):
        list(resumed(make(), iterator.state_dict()))


@pytest.mark.parametrize(
    "make",
    [
        lambda: cropping(lambda _: random.randint(1, 5)).shuffle(9, seed=0).padded_batch(4),
        lambda: cropping(lambda row: random.Random(int(row["id"])).randint(1, 5)).batch_by_length(
            4
        ),
        lambda: ROWS.map(lambda r: {**r, "x": r["x"] + np.random.rand()}).batch_by_length(4),
        lambda: cropping(lambda _: int(random.random()) + 3).batch_by_length(4),
        lambda: ROWS.random_map(
            lambda row, rng: {**row, "x": row["x"][: rng.integers(1, 5)]}, seed=0
        ).batch_by_length(4),
    ],
)
def test_random_numbers_that_change_no_choice_are_allowed(make):
    seen = [n for rank in range(2) for batch in make().distribute(rank, 2) for n in batch["id"]]
    assert sorted(seen) == list(range(96))


def test_a_function_that_draws_nothing_is_called_once_an_element():
    calls = []
    list(ROWS.filter(lambda row: calls.append(row["id"]) is None).batch(4).distribute(0, 2))
    assert values(calls) == list(range(96))


def test_a_window_that_comes_out_differently_is_not_resumed():
    iterator = iter(cropping(lambda _: 3).batch_by_length(4))
    next(iterator)
    with pytest.raises(sf.StateError, match="other lengths"):
        next(resumed(cropping(lambda row: row["id"] % 4).batch_by_length(4), iterator.state_dict()))
