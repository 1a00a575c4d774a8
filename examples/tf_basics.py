"""Batching and shuffling the numbers from 1 to 16.

python tf_basics.py
"""

import seqfeed.tf as tf


def show(title, dataset):
    print(title)
    for element in dataset:
        print(element)
    print()


if __name__ == "__main__":
    numbers = tf.data.Dataset.from_tensor_slices(list(range(1, 17)))
    show("batch(4)", numbers.batch(4))
    # Element i, counted from 0, is one of the first i + 4 numbers.
    show("shuffle(4)", numbers.shuffle(4))
    show("shuffle(16).batch(2)", numbers.shuffle(16).batch(2))
