"""Published tokenizers, and the older library. These need the Hugging Face Hub and PyPI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers

import seqfeed as sf

pytestmark = pytest.mark.slow

BERT = "google-bert/bert-base-multilingual-cased"
TEXTS = ["Olá, mundo!", "", "  two  spaces ", "序列 😀", "[SEP] </s> <|endoftext|>", "a\0b\nc"]


def own_ids(name, texts):
    native = tokenizers.Tokenizer.from_pretrained(name)
    native = native.compile() if hasattr(native, "compile") else native
    return [encoding.ids for encoding in native.encode_batch(texts)]


def test_ids_are_the_librarys_own_for_every_tatoeba_sentence(shared_data):
    path = shared_data / "tatoeba-por-eng.tsv"
    pairs = [line.split("\t") for line in path.read_bytes().decode().split("\n")[:-1]]
    tokenizer = sf.Tokenizer(BERT)
    rows = sf.read_table(path, names=["pt", "en"]).transform(pt=tokenizer, en=tokenizer)
    found = [row[name].tolist() for row in rows for name in ("pt", "en")]
    assert len(found) == 2 * 22_605
    assert found == own_ids(BERT, [text for pair in pairs for text in pair])


@pytest.mark.parametrize(
    ("name", "ends", "pad_id", "size"),
    [
        (BERT, (101, 102), 0, 119_547),
        ("openai-community/gpt2", (None, None), None, 50_257),
        ("FacebookAI/xlm-roberta-base", (0, 2), 1, 250_002),
        ("google-t5/t5-small", (None, 1), 0, 32_100),
    ],
)
def test_each_kind_of_published_tokenizer_gives_its_own_ids(name, ends, pad_id, size):
    tokenizer = sf.Tokenizer(name)
    assert tokenizer(TEXTS).to_list() == own_ids(name, TEXTS)
    assert (tokenizer.start_id, tokenizer.end_id) == ends
    assert (tokenizer.pad_id, len(tokenizer)) == (pad_id, size)
    assert tokenizer.detokenize(tokenizer("Hello, world!")) == b"Hello, world!"


@pytest.mark.parametrize("name", [BERT, "google-bert/bert-base-uncased"])
def test_a_published_vocab_file_gives_the_ids_of_its_tokenizer(name):
    from huggingface_hub import hf_hub_download

    assert sf.Tokenizer(hf_hub_download(name, "vocab.txt"))(TEXTS).to_list() == own_ids(name, TEXTS)


@pytest.mark.parametrize("version", ["0.20.3", "0.23.3"])
def test_all_this_holds_under_an_older_library(tmp_path, version):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path]
    subprocess.run([*install, f"tokenizers=={version}"], check=True)
    folder = Path(__file__).parent
    script = (
        "import sys, pytest, tokenizers; assert tokenizers.__version__ == sys.argv[1];"
        "sys.exit(pytest.main(sys.argv[2:]))"
    )
    chosen = ["-m", "", "-k", "not older_library and not roberta", "-p", "no:cacheprovider"]
    files = [folder / "test_tokenizer.py", folder / "test_tokenizer_hub.py"]
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-c", script, version, "-q", *chosen, *files]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": path})
