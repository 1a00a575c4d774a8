"""Train a JAX model on seqfeed's batches, which are plain arrays.

    python examples/train_jax.py

The task is to tell from a history of items whether it has more odd ids than even ones.
"""

import jax
import jax.numpy as jnp
import numpy as np

import seqfeed as sf

random = np.random.default_rng(0)
histories = [random.integers(20, size=2 * n + 1) for n in random.integers(12, size=2000)]
labels = [float((items % 2).mean() > 0.5) for items in histories]
train, test = sf.from_slices({"items": histories, "label": labels}).split([0.8, 0.2])


def logits(weights, items, mask):
    return (weights[items] * mask).sum(axis=1)


@jax.jit
def step(weights, items, mask, label):
    def loss(weights):
        return jnp.mean(jax.nn.softplus((1 - 2 * label) * logits(weights, items, mask)))

    return weights - 0.5 * jax.grad(loss)(weights)


# Each new shape is compiled anew, so widths are rounded up and all batches have 32 rows.
batches = train.shuffle(seed=0).batch_by_length(32, multiple=8, drop_remainder=True)
weights, shapes = jnp.zeros(20), set()
for batch in batches.repeat(5):
    weights = step(weights, batch["items"].values, batch["items"].mask, batch["label"])
    shapes.add(batch["items"].shape)

hits = [
    (logits(weights, batch["items"].values, batch["items"].mask) > 0) == batch["label"]
    for batch in test.padded_batch(128, length=24)
]
accuracy = float(jnp.concatenate(hits).mean())
print(f"accuracy {accuracy:.3f}, with {len(shapes)} shapes compiled for training")
