"""Real models from the Hugging Face Hub take our batches."""

import re
import runpy
import sys
from pathlib import Path

import pytest
import torch

import seqfeed as sf
from seqfeed.torch import Loader

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
GPT2, SMOL = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIRS = {
    "prompt": ["The capital of France is", "Two and two make", "Hi!"],
    "completion": [" Paris.", " four, of course.", " Hello"],
}


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, threads spin while they wait for each other.
    yield
    torch.set_num_threads(threads)


@torch.no_grad()
def test_every_layout_gives_the_loss_of_each_example_run_alone():
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2).eval()
    own = transformers.AutoTokenizer.from_pretrained(GPT2)
    losses = []
    for prompt, completion in zip(*PAIRS.values(), strict=True):
        ids, asked = (
            torch.tensor(own.encode(prompt + completion + own.eos_token)),
            own.encode(prompt),
        )
        logits = model(ids[None]).logits[0, len(asked) - 1 : -1]
        losses += torch.nn.functional.cross_entropy(logits, ids[len(asked) :], reduction="none")
    rows = sf.from_slices(PAIRS).map(sf.Instructions(GPT2))
    for batches, flat in [
        (rows.padded_batch(3), False),
        (rows.padded_batch(3, side="left"), False),
        (rows.pack(16).batch(2), False),
        (rows.batch(3), True),
    ]:
        [batch] = Loader(batches.map(sf.CausalLM("ids", flat=flat)))
        assert float(model(**batch).loss) == pytest.approx(
            float(sum(losses)) / len(losses), abs=1e-4
        )


def test_a_conversation_has_the_ids_that_transformers_gives():
    import transformers

    own = transformers.AutoTokenizer.from_pretrained(SMOL)
    said = ["Olá!", "Hello.", "Say it again", "\nHello 😀"]
    chat = [{"role": ("user", "assistant")[i % 2], "content": x} for i, x in enumerate(said)]
    for model in SMOL, own:
        row = sf.Chat(model)({"messages": chat})
        assert row["ids"].tolist() == own.apply_chat_template(chat, return_dict=False)
        answers = own.decode(row["ids"][row["ids_labels"] != -100])
        assert answers.replace("\n", "") == "Hello.<|im_end|>Hello 😀<|im_end|>"


def test_the_example_learns_its_answers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "--steps=2", "--length=28", "--batch=1"])
    runpy.run_path(str(ROOT / "examples" / "instruction_tuning.py"), run_name="__main__")
    before, after = re.search(r"(\S+) before, (\S+) after", capsys.readouterr().out).groups()
    assert float(after) < float(before) - 1


def test_the_manuals_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "language-models.md").read_text()
    first, second = re.findall(r"a slow test runs it -->\n```python\n(.*?)```", page, re.S)
    exec(first + second, {"__name__": "manual"})
