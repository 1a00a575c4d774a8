import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqfeed as sf

ROWS = sf.from_slices({"ids": [[5, 6, 7], [8, 9]], "asked": [2, 0]})
LAYOUTS = {
    "right": lambda rows: rows.padded_batch(3),
    "left": lambda rows: rows.padded_batch(3, side="left", fill=-1),
    "ragged": lambda rows: rows.batch(3),
    "packed": lambda rows: rows.pack(8).batch(2),
    "packed, then padded": lambda rows: rows.pack(8, fill=-1).padded_batch(2),
}


def only(batches, **options):
    [batch] = batches.map(sf.CausalLM("ids", **options))
    return {name: np.asarray(column).tolist() for name, column in batch.items()}


def test_a_left_padded_row_counts_and_learns_from_its_first_real_step():
    assert only(ROWS.padded_batch(2, side="left")) == {
        "input_ids": [[5, 6, 7], [0, 8, 9]],
        "labels": [[-100, 6, 7], [-100, -100, 9]],
        "position_ids": [[0, 1, 2], [0, 0, 1]],
        "attention_mask": [[1, 1, 1], [0, 1, 1]],
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_flat_layout_has_no_padding_and_cumulative_lengths(layout):
    assert only(LAYOUTS[layout](ROWS), prompt_length="asked", flat=True) == {
        "input_ids": [[5, 6, 7, 8, 9]],
        "labels": [[-100, -100, 7, -100, 9]],
        "position_ids": [[0, 1, 2, 0, 1]],
        "cu_seq_lens_q": [0, 3, 5],
        "cu_seq_lens_k": [0, 3, 5],
        "max_length_q": 3,
        "max_length_k": 3,
        "use_cache": False,
    }


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 7)), min_size=1, max_size=9),
    st.sampled_from(list(LAYOUTS)),
    st.booleans(),
    st.booleans(),
)
def test_every_layout_labels_each_answer_once_at_its_own_position(shapes, layout, flat, by_column):
    ids = [[10 * row + step + 1 for step in range(n)] for row, (n, _) in enumerate(shapes)]
    asked = [prompt for _, prompt in shapes]
    labels = [[-100] * len(x[:n]) + x[n:] for x, n in zip(ids, asked, strict=True)]
    extra = {"ids_labels": sf.Ragged.from_list(labels, "int64")} if by_column else {"asked": asked}
    rows = sf.from_slices({"ids": sf.Ragged.from_list(ids, "int32")} | extra)
    inputs = sf.CausalLM("ids", prompt_length=None if by_column else "asked", flat=flat)
    found = []
    for batch in LAYOUTS[layout](rows).map(inputs):
        assert (batch["input_ids"] >= 0).all()
        chosen = batch["labels"] != -100
        assert (batch["labels"] == batch["input_ids"])[chosen].all()
        found += zip(batch["labels"][chosen], batch["position_ids"][chosen], strict=True)
    pairs = [(x, step) for row in labels for step, x in enumerate(row) if step and x != -100]
    assert sorted(found) == pairs


def test_a_document_that_runs_on_keeps_its_labels_and_starts_afresh():
    rows = sf.from_slices(
        {"ids": [[1, 2, 3, 4, 5, 6], [7]], "ids_labels": [[-100] * 2 + [3, 4, 5, 6], [7]]}
    )
    found = only(rows.pack(4, overflow="split").batch(2))
    assert found["labels"] == [[-100, -100, 3, 4], [-100, 6, -100, -100]]
    assert found["position_ids"] == [[0, 1, 2, 3], [0, 1, 0, 0]]


def test_a_prompt_length_is_refused_where_a_document_may_run_on():
    batches = ROWS.pack(2, overflow="split").shuffle(4, seed=0).batch(2)
    with pytest.raises(ValueError, match="add 'ids_labels'"):
        batches.map(sf.CausalLM("ids", prompt_length="asked"))


def test_a_packed_sequence_without_a_name_keeps_its_segments():
    [batch] = sf.from_slices([[5, 6], [7]]).pack(4).batch(1).map(sf.CausalLM("values"))
    assert batch["labels"].tolist() == [[-100, 6, -100, -100]]


@pytest.mark.parametrize("flat", [False, True])
def test_ranks_split_the_last_packed_batch(flat):
    rows = sf.from_slices({"ids": [[n, n] for n in range(1, 7)]})
    batches = rows.pack(2).batch(2).map(sf.CausalLM("ids", flat=flat)).prefetch(2)
    steps = [list(batches.distribute(rank, 2)) for rank in range(2)]
    labels = np.concatenate([batch["labels"].ravel() for rank in steps for batch in rank])
    assert (list(map(len, steps)), sorted(labels[labels > 0])) == ([2, 2], [1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize(
    ("batches", "options", "message"),
    [
        (ROWS, {}, "after padded_batch"),
        (ROWS.pack(8), {}, "after padded_batch"),
        (ROWS.batch(2), {"prompt_length": "aksed"}, "Did you mean 'asked'"),
        (ROWS.batch(2), {"prompt_length": "ids"}, "one number for each example"),
        (ROWS.transform(asked=np.negative).batch(2), {"prompt_length": "asked"}, "negative"),
        (sf.from_slices({"ids": ["text"]}).batch(1), {}, "needs a Tokenizer"),
        (sf.from_slices([[1]]).batch(1), {}, "dict of columns"),
        (sf.from_slices({"ids": [[1, 2]], "ids_labels": [[1]]}).batch(1), {}, "label for each"),
    ],
)
def test_a_batch_without_a_clear_meaning_is_refused(batches, options, message):
    with pytest.raises(sf.SchemaError, match=message):
        only(batches, **options)


def test_packed_rows_without_their_segments_are_refused():
    rows = sf.from_slices({"ids": [[5, 6, 7], [8, 9]]})
    for packed in rows.pack(6), rows.pack(6, overflow="split"):
        for lost in packed.select("ids"), packed.map(lambda row: {"ids": row["ids"]}):
            with pytest.raises(sf.SchemaError, match="lack 'ids_segment_ids'"):
                list(lost.batch(1).map(sf.CausalLM("ids")))
    later = rows.pack(6).assign(new=lambda row: row["ids"] + 1).batch(1)
    for batches in later, sf.from_generator(lambda: iter(later)):
        with pytest.raises(sf.SchemaError, match="lack 'new_segment_ids'"):
            list(batches.map(sf.CausalLM("new")))
    for kept in rows.select("ids").pack(6), rows.pack(6).select("ids", "ids_segment_ids"):
        [batch] = kept.batch(1).map(sf.CausalLM("ids"))
        assert batch["labels"].tolist() == [[-100, 6, 7, -100, 9, -100]]
