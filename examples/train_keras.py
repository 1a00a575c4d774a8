"""Train a Keras 3 model with `fit` on seqfeed's batches, on any backend.

    KERAS_BACKEND=jax python examples/train_keras.py

The task is to tell from a history of items whether it has more odd ids than even ones.
"""

import keras
import numpy as np

import seqfeed as sf

random = np.random.default_rng(0)
histories = [random.integers(20, size=2 * n + 1) for n in random.integers(12, size=2000)]
labels = [float((items % 2).mean() > 0.5) for items in histories]
train, test = sf.from_slices({"items": histories, "label": labels}).split([0.8, 0.2])


def endlessly(batches):
    """Yield (inputs, target). Keras wants a generator, and goes on with it from epoch to epoch."""
    for batch in batches.repeat():
        yield (batch["items"].values, batch["items"].mask), batch["label"]


keras.utils.set_random_seed(0)
items, mask = keras.Input([None], dtype="int32"), keras.Input([None], dtype="bool")
pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(20, 8)(items), mask=mask)
model = keras.Model((items, mask), keras.layers.Dense(1, activation="sigmoid")(pooled))
model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"])

# One shape suits every backend: JAX compiles each, and TensorFlow expects those it saw first.
batches = train.shuffle(seed=0).padded_batch(32, length=24, drop_remainder=True)
model.fit(endlessly(batches), steps_per_epoch=len(batches), epochs=5, shuffle=False, verbose=0)

held_out = test.padded_batch(32, length=24, drop_remainder=True)
_, accuracy = model.evaluate(endlessly(held_out), steps=len(held_out), verbose=0)
print(f"accuracy {accuracy:.3f} on {keras.backend.backend()}")
