"""Time MaskedLSTM and MaskedGRU, forward and backward, against PyTorch's layers.

    python benchmarks/recurrent.py [--rounds 9] [--threads N] [--cpu-time]

The batch is 256 rows of 1 to 50 steps, 64 wide. Ratios are to an unmasked layer on the same padded
batch, which gives wrong answers. The packed layer gives right ones for right padding, and the
masked results are checked against it. Sides alternate, and times are medians.
"""

from __future__ import annotations

import argparse
import statistics
import time

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from seqfeed.torch import MaskedGRU, MaskedLSTM, sequence_mask

ROWS, STEPS, WIDTH = 256, 50, 64
TARGET = 1.3
# kind, result, side, both directions
CASES = [
    ("LSTM", "final state", "right", False),
    ("LSTM", "final state", "left", False),
    ("LSTM", "all steps", "right", False),
    ("LSTM", "all steps", "left", False),
    ("LSTM", "with cell state", "left", False),
    ("LSTM", "final state", "left", True),
    ("LSTM", "all steps", "left", True),
    ("GRU", "final state", "left", False),
]


def contenders(kind, result, side, both):
    """Return the unmasked, packed and masked runs of one case, having checked that they agree."""
    lengths = torch.randint(1, STEPS + 1, (ROWS,))
    mask, front = sequence_mask(lengths, STEPS, side=side), sequence_mask(lengths, STEPS)
    values, right_padded = torch.zeros(2, ROWS, STEPS, WIDTH)
    values[mask] = right_padded[front] = torch.randn(int(lengths.sum()), WIDTH)
    values, right_padded = (x.clone().requires_grad_() for x in (values, right_padded))

    stock = getattr(nn, kind)(WIDTH, WIDTH, batch_first=True, bidirectional=both)
    ours = (MaskedLSTM if kind == "LSTM" else MaskedGRU)(
        WIDTH,
        WIDTH,
        bidirectional=both,
        return_sequences=result == "all steps",
        return_state=result == "with cell state",
    )
    ours.load_state_dict(stock.state_dict())

    def pick(steps, state):
        if result == "all steps":
            return (
                steps if torch.is_tensor(steps) else pad_packed_sequence(steps, True, 0, STEPS)[0]
            )
        if result == "with cell state":
            return torch.cat(state)
        return torch.cat(list(state[0] if kind == "LSTM" else state), 1)

    def unmasked():
        return pick(*stock(values))

    def packed():
        return pick(*stock(pack_padded_sequence(right_padded, lengths, True, False)))

    def masked():
        output = ours(values, mask)
        return torch.cat(output[1]) if result == "with cell state" else output

    found, expected = masked(), packed()
    if result == "all steps":
        found, expected = found[mask], expected[front]
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    return unmasked, packed, masked


def medians(runs, rounds, clock):
    gradient = torch.randn_like(runs[0]())
    times = [[] for _ in runs]
    for turn in range(rounds + 1):
        for offset in range(len(runs)):
            index = (turn + offset) % len(runs)
            start = clock()
            runs[index]().backward(gradient)
            times[index].append(clock() - start)
    return [statistics.median(taken[1:]) for taken in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    clock = time.process_time if options.cpu_time else time.perf_counter

    print(f"torch {torch.__version__}, {options.threads} threads")
    print(f"{'case':<52}{'unmasked':>10}{'packed':>9}{'masked':>9}")
    for kind, result, side, both in CASES:
        plain, packed, masked = medians(contenders(kind, result, side, both), options.rounds, clock)
        name = f"{kind}, {result}, {side} padding" + (", both directions" if both else "")
        line = f"{name:<52}{plain * 1e3:>7.1f} ms{packed / plain:>8.2f}x{masked / plain:>8.2f}x"
        if kind == "LSTM" and not both and result != "with cell state":
            line += f"  target {TARGET}x: {'met' if masked <= TARGET * plain else 'MISSED'}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
