"""Tune a language model on prompts and their completions, several to a row.

    python examples/instruction_tuning.py [DATA] [--model NAME] [--steps N] [--output FOLDER]

DATA is a table, such as a JSON Lines file, with the columns `prompt` and `completion`, or with
`messages` for a model that has a chat template. Without it, the model learns a few sums.
This needs transformers and accelerate.
"""

import argparse

import transformers

import seqfeed as sf
from seqfeed.torch.trainer import Trainer

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("data", nargs="?")
parser.add_argument("--model", default="distilbert/distilgpt2")
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--length", type=int, default=128, help="tokens in a packed row")
parser.add_argument("--batch", type=int, default=2, help="packed rows in a step")
parser.add_argument("--output", help="a folder for the tuned weights")
options = parser.parse_args()

if options.data:
    rows = sf.read_table(options.data)
else:
    sums = [(a, b) for a in range(10) for b in range(10)]
    rows = sf.from_slices(
        {
            "prompt": [f"Add {a} and {b}.\n" for a, b in sums],
            "completion": [f"The sum is {a + b}." for a, b in sums],
        }
    )
encode = (sf.Chat if "messages" in next(iter(rows)) else sf.Instructions)(options.model)
train, held_out = rows.split([0.95, 0.05], by="position")


def batches(examples):
    ids = examples.map(encode).map(lambda row: {name: row[name] for name in ("ids", "ids_labels")})
    packed = ids.pack(options.length, max_length=options.length)
    return packed.batch(options.batch).map(sf.CausalLM("ids"))


arguments = transformers.TrainingArguments(
    options.output, max_steps=options.steps, learning_rate=2e-4, save_strategy="no"
)
trainer = Trainer(
    transformers.AutoModelForCausalLM.from_pretrained(options.model),
    arguments,
    train_dataset=batches(train.shuffle(seed=0)),
    eval_dataset=batches(held_out),
)
before = trainer.evaluate()["eval_loss"]
trainer.train()
after = trainer.evaluate()["eval_loss"]
print(f"Loss on held-out answers: {before:.2f} before, {after:.2f} after {options.steps} steps")
if options.output:
    trainer.save_model()
