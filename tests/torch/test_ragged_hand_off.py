import pytest
import torch
from torch.utils.data import DataLoader

import seqfeed as sf
from seqfeed.torch import (
    DenseFeatures,
    IterableDataset,
    Loader,
    RaggedTensor,
    keyed,
    to_device,
    to_tensors,
)
from seqfeed.torch.columns import Identity, Indicator

ROWS = sf.from_slices(
    {
        "item": [[1, 2], [], [3]],
        "price": sf.Ragged.from_list([[1.0, 2.0], [], [4.0]], "float32"),
        "tags": [[4], [5], [6, 7]],
        "city": [8, 9, 0],
    }
)
[BATCH] = ROWS.batch(3)
TABLE = torch.arange(10.0).unsqueeze(1)


def test_aligned_jagged_columns_can_be_multiplied_wherever_they_went():
    wide = ROWS.batch(3).map(lambda batch: batch | {str(n): batch["city"] for n in range(9)})
    in_worker = DataLoader(IterableDataset(wide), batch_size=None, num_workers=1, timeout=60)
    for [batch] in Loader(wide), in_worker, [to_device(to_tensors(BATCH), "cpu")]:
        assert (batch["item"] * batch["price"]).values().tolist() == [1, 4, 12]
        bag = torch.nn.EmbeddingBag.from_pretrained(TABLE, mode="sum")
        assert bag(batch["item"], per_sample_weights=batch["price"]).tolist() == [[5], [0], [12]]
        assert batch["tags"].offsets().tolist() == [0, 1, 2, 4]


@pytest.mark.parametrize("kind", [Loader, IterableDataset])
def test_values_and_offsets_go_into_an_embedding_bag_and_into_our_layers(kind):
    [batch] = kind(ROWS.batch(3), ragged="offsets")
    assert isinstance(batch["item"], RaggedTensor)
    bag = torch.nn.EmbeddingBag.from_pretrained(TABLE, mode="sum", include_last_offset=True)
    assert bag(*batch["item"], batch["price"].values).tolist() == [[5], [0], [12]]
    layer = DenseFeatures([Indicator(Identity("item", 4))])
    assert layer(batch).tolist() == [[0, 1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 1]]
    with pytest.raises(ValueError, match="'jagged' or 'offsets'"):
        kind(ROWS, ragged="flat")


@pytest.mark.parametrize("batches", [ROWS.batch(3), ROWS.padded_batch(3, side="left")])
def test_the_keyed_layout_has_all_rows_of_one_key_after_another(batches):
    batches = batches.map(lambda b: keyed(b, ["tags", "item", "city"], weights={"item": "price"}))
    [found] = Loader(batches)
    assert {k: v.tolist() if torch.is_tensor(v) else v for k, v in vars(found).items()} == {
        "keys": ["tags", "item", "city"],
        "values": [4, 5, 6, 7, 1, 2, 3, 8, 9, 0],
        "weights": [1, 1, 1, 1, 1, 2, 4, 1, 1, 1],
        "lengths": [1, 1, 2, 2, 0, 1, 1, 1, 1],
        "offsets": [0, 1, 2, 4, 6, 6, 7, 8, 9, 10],
        "stride": 3,
        "length_per_key": [4, 3, 3],
        "offset_per_key": [0, 4, 7, 10],
    }
    for moved in found.to("meta"), *Loader(batches, device="meta"):
        assert moved.values.is_meta and moved.weights.is_meta and moved.offset_per_key[-1] == 10


@pytest.mark.parametrize(
    ("keys", "weights", "message"),
    [
        ("item", None, "a list of different columns"),
        (["items"], None, "Did you mean 'item'"),
        (["price"], None, "should hold integers"),
        (["tags"], {"tags": "price"}, "one weight for each id"),
        (["tags"], {"item": "price"}, "weights names 'item'"),
    ],
)
def test_columns_that_do_not_fit_the_keyed_layout_are_refused(keys, weights, message):
    with pytest.raises((ValueError, sf.SchemaError), match=message):
        keyed(BATCH, keys, weights=weights)


def test_a_language_models_settings_stay_on_the_host():
    [batch] = Loader(ROWS.batch(3).map(sf.CausalLM("tags", flat=True)), device="meta")
    assert batch["use_cache"] is False
    assert (type(batch["max_length_q"]), batch["cu_seq_lens_q"].dtype) == (int, torch.int32)
