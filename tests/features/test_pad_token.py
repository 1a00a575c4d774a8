"""`pad_id` is the id that the model pads with, wherever that is declared."""

import json
import pickle
import types

import huggingface_hub
import pytest
import tokenizers
from huggingface_hub import errors

import seqfeed as sf

CONFIG, MAP = "tokenizer_config.json", "special_tokens_map.json"


def native(*more):
    tokens = ["yes", "?", "<stop>", "<fill>", *more]
    return tokenizers.Tokenizer(
        tokenizers.models.WordLevel({t: i for i, t in enumerate(tokens)}, "?")
    )


def model(folder, files, *more):
    native(*more).save(str(folder / "tokenizer.json"))
    for name, settings in files.items():
        (folder / name).write_text(json.dumps(settings))
    return folder


def mock_hub(monkeypatch, folder, failure):
    def download(name, file, revision):
        assert (name, revision) == ("some/model", "v1")
        if not (folder / file).exists():
            raise failure("no such file")
        return folder / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 4),
        ({CONFIG: {"pad_token": "<stop>"}}, 2),
        ({CONFIG: {"pad_token": {"content": "yes", "__type": "AddedToken"}}}, 0),
        ({CONFIG: {"pad_token": None}, MAP: {"pad_token": {"content": "<fill>"}}}, 3),
        ({CONFIG: {"pad_token": "<stop>"}, MAP: {"pad_token": "<fill>"}}, 3),
        ({CONFIG: {"pad_token": "<stop>", "added_tokens_decoder": {}}, MAP: {"pad_token": "?"}}, 2),
        ({CONFIG: {"pad_token": "no token of this model"}}, 4),
    ],
)
def test_it_is_read_from_the_models_files(tmp_path, monkeypatch, files, expected):
    folder = model(tmp_path, files, "<pad>")
    mock_hub(monkeypatch, folder, errors.EntryNotFoundError)
    for source in (folder, folder / "tokenizer.json", "some/model"):
        assert sf.Tokenizer(source, revision="v1").pad_id == expected


def test_a_mirrors_plain_404_means_that_there_is_no_such_file(tmp_path, monkeypatch):
    def failure(message):
        error = errors.LocalEntryNotFoundError(message)
        error.__cause__ = OSError("Not Found")
        error.__cause__.response = types.SimpleNamespace(status_code=404)
        return error

    mock_hub(monkeypatch, model(tmp_path, {CONFIG: {"pad_token": "<stop>"}}), failure)
    assert sf.Tokenizer("some/model", revision="v1").pad_id == 2


def test_it_is_read_from_library_objects():
    settings = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
    settings |= {"pad_id": 3, "pad_type_id": 0, "pad_token": "<fill>"}
    definition = json.loads(native().to_str()) | {"padding": settings}
    padding = tokenizers.Tokenizer.from_str(json.dumps(definition))
    wrapper = types.SimpleNamespace(backend_tokenizer=padding, pad_token="<stop>")
    assert [sf.Tokenizer(each).pad_id for each in (native(), padding, wrapper)] == [None, 3, 2]


def test_a_chosen_token_survives_saving_and_pickling(tmp_path):
    tokenizer = sf.Tokenizer(native("[PAD]"), pad_token="<stop>")
    tokenizer.save(tmp_path / "saved.json")
    for copy in (sf.Tokenizer(tmp_path / "saved.json"), pickle.loads(pickle.dumps(tokenizer))):
        assert (copy.pad_id, copy(["yes", ""]).to_list()) == (2, [[0], []])
    with pytest.raises(ValueError, match="no token 'x'"):
        sf.Tokenizer(native(), pad_token="x")


def test_settings_that_cannot_be_read_are_an_error(tmp_path, monkeypatch):
    mock_hub(monkeypatch, model(tmp_path, {}), errors.LocalEntryNotFoundError)
    with pytest.raises(ConnectionError, match="pad_token="):
        sf.Tokenizer("some/model", revision="v1")
    (tmp_path / CONFIG).write_text('{"pad_token": ')
    with pytest.raises(sf.DataError, match=CONFIG):
        sf.Tokenizer(tmp_path)
    assert sf.Tokenizer(tmp_path, pad_token="<stop>").pad_id == 2
