"""Read a sharded data set on Ray, tokenize one column of text, and write the result as shards.

    python examples/ray_tokenize.py 'reviews/*.tfrecord' out/tokens.tfrecord.gz --column text

It joins the cluster that RAY_ADDRESS names, or else starts one on this machine. With no
--tokenizer, it trains one on the first records and saves it beside the output. With --check, it
does the same work without Ray, and compares the records.
"""

import argparse
import contextlib
import os
import tempfile
from collections import Counter

import local_ray

import seqfeed as sf

TRAINING_RECORDS = 100_000


@contextlib.contextmanager
def cluster():
    if os.environ.get("RAY_ADDRESS"):
        yield  # Ray Data connects by itself.
        return
    with local_ray.loopback_only():
        import ray

        with ray.init("local", **local_ray.NODE):
            yield


def on_ray(files, output, column, tokenizer, feature_lists):
    import seqfeed.ray

    tokenize = seqfeed.ray.Transform(**{column: tokenizer})
    tokens = seqfeed.ray.read(files).map_batches(tokenize, batch_format="pyarrow")
    return seqfeed.ray.write(output, tokens, feature_lists=feature_lists)


def on_one_machine(files, output, column, tokenizer, feature_lists):
    tokens = sf.read(files).transform(**{column: tokenizer})
    return sf.write(output, tokens, feature_lists=feature_lists)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files")
    parser.add_argument("output")
    parser.add_argument("--column", default="text")
    parser.add_argument("--tokenizer", help="a tokenizer's name, or the path of its file")
    parser.add_argument("--feature-lists", nargs="*", default=[], metavar="COLUMN")
    parser.add_argument("--check", action="store_true")
    given = parser.parse_args()

    if given.tokenizer:
        tokenizer = sf.Tokenizer(given.tokenizer)
    else:
        tokenizer = sf.Tokenizer.train(sf.read(given.files).take(TRAINING_RECORDS), given.column)
    job = given.column, tokenizer, given.feature_lists

    with cluster():
        paths = on_ray(given.files, given.output, *job)
    print(f"wrote {len(paths)} shards, beginning with {paths[0]}")
    if not given.tokenizer:
        tokenizer.save(f"{given.output}.tokenizer.json")

    if given.check:
        with tempfile.TemporaryDirectory() as folder:
            local = on_one_machine(given.files, f"{folder}/tokens.tfrecord", *job)
            expected = Counter(sf.read_records(local))
        # Ray does not keep the order of blocks unless it is told to.
        if Counter(sf.read_records(paths)) != expected:
            raise SystemExit("the records differ from those made on one machine")
        print(f"all {expected.total()} records are the same as on one machine")


if __name__ == "__main__":
    main()
