"""Whatever is killed, or runs out of disk, while it makes a file: nothing half-made is read."""

import errno

import pytest

SETTING = """
    import glob, logging, shutil
    logging.disable(logging.WARNING)
    os.environ["SEQFEED_CACHE"] = "out"
    rng = np.random.default_rng(0)
    OLD, NEW = ([rng.bytes(200) for _ in range(count)] for count in (50, 12_000))
    plain, packed = sf.write("plain", NEW), sf.write("packed.gz", NEW)

    def holds(dataset, *choices):
        found = list(dataset)
        return any(len(found) == len(each) and set(found) == set(each) for each in choices)

    def fresh():
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        prepare()

    def start(call):
        if not (child := os.fork()):
            try:
                call()
            finally:
                os._exit(0)
        return child
"""

WRITER = """
    def prepare(): sf.write("out/{0}", OLD)
    def make(): sf.write("out/{0}", NEW)
    def sound(): return holds(sf.read_records("out"), OLD, NEW)
"""

BUILDER = """
    def prepare(): {1}
    def make(): next(iter({0}))
    def sound(): return holds({0}, NEW)
"""

MAKERS = {
    "writer": WRITER.format("a"),
    "gzip writer": WRITER.format("a.gz"),
    "index": BUILDER.format("sf.read_records(plain).indexed()", "pass"),
    "unpacked copy": BUILDER.format(
        "sf.read_records(packed).shuffle(seed=0)", "sf.read_records(packed).indexed()"
    ),
    "cache": BUILDER.format("sf.read_records(plain).cache('out/cache')", "pass"),
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.slow
def test_a_kill_at_a_random_moment_leaves_nothing_half_made(python, maker):
    script = """
        fresh()
        started = time.monotonic()
        os.waitpid(start(make), 0)
        duration, moments, results = time.monotonic() - started, random.Random(0), []
        for _ in range(20):
            fresh()
            child = start(make)
            time.sleep(moments.uniform(0, duration))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            results.append(outcome(sound))
        print(set(results))
    """
    assert python(SETTING, MAKERS[maker], script) == ["{True}"]


@pytest.mark.parametrize("maker", MAKERS)
def test_a_full_disk_is_an_error_and_leaves_nothing_behind(python, maker):
    # Past the limit on a file's size, a write fails; or, by default, kills the process on the spot.
    script = """
        def limit(size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        def die_at(size):
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            limit(size)
            make()
        fresh()
        make()
        whole = max(map(os.path.getsize, glob.glob("out/*")))
        for size in (0, whole // 2, whole - 1):
            fresh()
            before = sorted(os.listdir("out"))
            limit(size)
            try:
                make()
            except OSError as error:
                code = error.errno
            limit(resource.RLIM_INFINITY)
            tidy = sorted(os.listdir("out")) == before
            status = os.waitpid(start(lambda: die_at(size)), 0)[1]
            print(code, tidy, os.WTERMSIG(status) == signal.SIGXFSZ, outcome(sound))
            del code
    """
    assert python(SETTING, MAKERS[maker], script) == [f"{errno.EFBIG} True True True"] * 3


@pytest.mark.parametrize("before", ["pass", "sf.write('out/a', OLD, shards=3)"])
def test_a_kill_between_two_shards_renames_is_noticed(python, before):
    script = f"""
        def prepare(): {before}
        def make():
            rename = os.replace
            os.replace = lambda *names: (rename(*names), os.kill(os.getpid(), signal.SIGKILL))
            sf.write("out/a", NEW, shards=3)
        fresh()
        os.waitpid(start(make), 0)
        for files in ("out", "out/a-*", glob.glob("out/*")):
            print(outcome(lambda: sf.read_records(files)))
        sf.write("out/a", NEW, shards=3)
        print(holds(sf.read_records("out"), NEW))
    """
    *refusals, mended = python(SETTING, script)
    assert ["DamageError" in line and "was killed" in line for line in refusals] == [True] * 3
    assert mended == "True"
