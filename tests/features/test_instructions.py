import json
import pickle
from itertools import pairwise

import pytest

import seqfeed as sf

TURNS = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
CHATML = TURNS + "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Say sí"},
    {"role": "assistant", "content": "sí"},
    {"role": "user", "content": "sí?"},
    {"role": "assistant", "content": "no"},
]


@pytest.fixture
def model(tmp_path):
    """A model's folder. Its tokens are bytes, but for " a" and the two special ones."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = map(chr, [*visible, *range(256, 512 - len(visible))])
    vocabulary = {token: i for i, token in enumerate([*letters, "Ġa"])}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    definition = {
        "version": "1.0",
        "added_tokens": [
            {"id": len(vocabulary) + i, "content": token, "special": True, **flags}
            for i, token in enumerate(["<s>", "</s>"])
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": ["Ġ a"]},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(definition))
    config = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": CHATML}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    return tmp_path


def shown(function, row):
    """Return the text of the ids, with each labelled stretch in brackets."""
    row = function(row) if "ids" not in row else row
    labelled = row["ids_labels"] != -100
    assert (row["ids"] == row["ids_labels"])[labelled].all()
    cuts = [0, *(i for i in range(1, len(labelled)) if labelled[i] != labelled[i - 1]), None]
    pieces = pairwise(cuts)
    return "".join(
        ("[{}]" if labelled[a] else "{}").format(
            function.tokenizer.detokenize(row["ids"][a:b], special_tokens=True).decode()
        )
        for a, b in pieces
    )


@pytest.mark.parametrize(
    ("prompt", "completion", "expected"),
    [
        ("Q:", " sí", "Q:[ sí</s>]"),
        ("Q: ", "a", "Q:[ a</s>]"),
        ("Q:", "", "Q:[</s>]"),
        ("", "x", "[x</s>]"),
        ("Q:", "x</s>", "Q:[x</s>]"),
    ],
)
def test_only_the_completion_and_one_end_token_are_labelled(model, prompt, completion, expected):
    row = {"prompt": prompt.encode(), "completion": completion}
    assert shown(sf.Instructions(model), row) == expected


def test_the_end_token_may_stand_in_the_models_config_alone(model):
    (model / "tokenizer_config.json").unlink()
    with pytest.raises(ValueError, match="Pass end_token="):
        sf.Instructions(model)
    (model / "config.json").write_text('{"eos_token_id": 258}')
    assert (sf.Instructions(model).end_id, sf.Instructions(model, end_token="<s>").end_id) == (
        258,
        257,
    )


def test_every_answer_is_labelled_however_the_messages_were_read(model):
    chat = pickle.loads(pickle.dumps(sf.Chat(model)))
    (model / "chats.jsonl").write_text(json.dumps({"messages": CHAT, "id": 7}))
    for rows in sf.read_table(model / "chats.jsonl"), sf.from_slices([{"messages": CHAT, "id": 7}]):
        [row] = rows.map(chat)
        assert list(row) == ["id", "ids", "ids_labels"]
        assert shown(chat, row) == (
            "<s>system\nBe brief.</s>\n<s>user\nSay sí</s>\n<s>assistant\n[sí</s>]\n"
            "<s>user\nsí?</s>\n<s>assistant\n[no</s>]\n"
        )


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (  # The system message moves to the last question.
            "{{ bos_token }}{% for m in messages[1:] %}{% if m.role == 'user' %}("
            "{{ messages[0].content if loop.revindex <= 2 }}{{ m.content }})"
            "{% else %}{{ m.content | trim }}{{ eos_token }}{% endif %}{% endfor %}",
            "<s>(Say sí)[sí</s>](Be brief.sí?)[no</s>]",
        ),
        (  # The last answer alone has an opening tag.
            "{% for m in messages[1:] %}{{ m.role[0] }}:"
            "{{ '<t>' if loop.last and m.role[0] == 'a' }}"
            "{{ m.content }}</s>{% endfor %}{{ 'a:' if add_generation_prompt }}",
            "u:Say sí</s>a:[sí</s>]u:sí?</s>a:[<t>no</s>]",
        ),
        (
            "{% for m in messages[3:] %}{% if m.role == 'user' %}{{ m.content | tojson }}{% else %}"
            "{%- generation -%} !{{ m.content }}{% endgeneration %}.{% endif %}{% endfor %}",
            '"sí?"[!no].',
        ),
    ],
)
def test_answers_are_found_in_templates_of_other_kinds(model, template, expected):
    (model / "chat_template.jinja").write_text(template)
    assert shown(sf.Chat(model), {"messages": CHAT}) == expected


def test_a_call_of_a_tool_is_an_answer_and_its_result_is_not(model):
    template = (
        "{{ tools | tojson }}{% for m in messages %}{{ m.role }}:{{ m.content or '' }}"
        "{% for call in m.tool_calls or [] %}{{ call.name }}(){% endfor %};{% endfor %}"
    )
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [{"name": "f"}]},
        {"role": "tool", "content": "4"},
    ]
    row = {"messages": messages, "tools": [{"name": "f"}]}
    assert shown(sf.Chat(model, template=template), row) == '[{"name": "f"}]assistant:[f();]tool:4;'


def test_the_arguments_of_tools_stay_as_they_were_written_or_are_refused(model):
    calls = [{"name": "f", "arguments": {"xs": [1, 2]}}]
    path = model / "calls.jsonl"
    path.write_text(
        json.dumps({"messages": [{"role": "assistant", "content": "", "calls": calls}]})
    )
    template = (
        "{% for m in messages %}{{ m.content }}{{ m.calls | tojson if m.calls }};{% endfor %}"
    )
    chat = sf.Chat(model, template=template)
    [row] = sf.read_lines(path).map(json.loads).map(chat)
    assert shown(chat, row) == f"[{json.dumps(calls)};]"
    with pytest.raises(sf.SchemaError, match="read_lines"):
        list(sf.read_table(path).map(chat))


def test_a_message_is_text_and_never_a_template(model):
    row = {"messages": [{"role": "assistant", "content": "{{ 1 + 1 }}"}]}
    assert shown(sf.Chat(model), row) == "<s>assistant\n[{{ 1 + 1 }}</s>]\n"


@pytest.mark.parametrize(
    ("template", "messages", "message"),
    [
        ("{{ messages.__class__.__name__ }}", CHAT, "unsafe"),
        ("{{ messages.pop() }}", CHAT, "unsafe"),
        ("{{ raise_exception('Roles must alternate') }}", CHAT, "Roles must alternate"),
        ("{% for %}", CHAT, "line 1 of the chat template"),
        ("{{ messages | length }}", CHAT, "cannot tell where"),
        (CHATML, CHAT[:2], "nothing to learn"),
        (CHATML, [{"from": "gpt", "value": "hi"}], "each with a 'role'"),
        (CHATML, [{"role": "assistant", "content": b"\xff"}], "UTF-8"),
    ],
)
def test_a_bad_template_or_conversation_is_an_error(model, template, messages, message):
    with pytest.raises((sf.DataError, sf.SchemaError), match=message):
        sf.Chat(model, template=template)({"messages": messages})


def test_what_would_give_wrong_labels_is_refused(model):
    with pytest.raises(ValueError, match="no chat template"):
        sf.Chat(sf.Tokenizer(model))
    with pytest.raises(ValueError, match="max_length"):
        sf.Instructions(sf.Tokenizer(model, max_length=4))
    with pytest.raises(sf.SchemaError, match="before batching"):
        sf.Instructions(model)({"prompt": ["a"], "completion": ["b"]})
