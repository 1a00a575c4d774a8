"""What an installed seqfeed must be able to do with its own dependencies alone."""

import os
import subprocess
import sys
import tempfile

import seqfeed as sf


def main():
    os.chdir(folder := tempfile.mkdtemp())
    os.environ["SEQFEED_CACHE"] = os.path.join(folder, "cache")
    rows = [{"id": i, "items": list(range(i % 7)), "tags": ["a"] * (i % 3)} for i in range(1000)]
    for suffix in ("", ".gz", ".zz"):
        sf.write(f"clicks.tfrecord{suffix}", rows, shards=2)
        clicks = sf.read(f"clicks-*.tfrecord{suffix}").transform(tags=sf.HashBuckets(100))
        batches = clicks.shuffle(seed=0).padded_batch(64, max_length=5, keep="last", side="left")
        before, after = iter(batches), iter(batches)
        first = next(before)
        after.load_state_dict(before.state_dict())
        seen = {
            int(id): items
            for batch in (first, *after)
            for id, items in zip(batch["id"], batch["items"].to_list(), strict=True)
        }
        assert seen == {row["id"]: row["items"][-5:] for row in rows}

    sf.write("memory://clicks.tfrecord", rows)
    assert len(sf.read("memory://*.tfrecord").cache("cache/")) == 1000

    from seqfeed import tf

    example = tf.train.Example.FromString(next(iter(sf.read_records("clicks-00001-*.gz"))))
    assert list(example.features.feature["id"].int64_list.value) == [1]

    program = os.path.join(os.path.dirname(sys.executable), "seqfeed")
    assert "Usage" in subprocess.check_output([program, "--help"], text=True)
    assert "1000" in subprocess.check_output([program, "count", "clicks-*.gz"], text=True).replace(
        ",", ""
    )
    print(sf.__file__)


if __name__ == "__main__":
    main()
