"""A conversation as a model's text, and where the assistant's answers lie in it."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NoReturn

from seqfeed.errors import DataError
from seqfeed.extras import require

Message = dict[str, Any]
Span = tuple[int, int]

# Unicode keeps these code points for a program's own use, so no text should hold them.
_MARK = "\ufdd0\ufdef\ufdd0"
_GENERATION = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")


def render(
    template: str, messages: list[Message], variables: Mapping[str, Any]
) -> tuple[str, list[Span]]:
    """Return the text, and the start and end of each answer with what closes its turn.

    >>> template = "{% for m in messages %}{{ m.role }}: {{ m.content }};{% endfor %}"
    >>> chat = [{"role": "user", "content": "2+2"}, {"role": "assistant", "content": "4"}]
    >>> render(template, chat, {})
    ('user: 2+2;assistant: 4;', [(21, 23)])
    """
    given = {"strftime_now": datetime.now().strftime, **variables}

    def text_of(chat: list[Message], prompt: bool = False) -> str:
        try:
            return str(
                compiled(template).render(given, messages=chat, add_generation_prompt=prompt)
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            raise DataError(f"the chat template failed on these messages: {error}") from error

    text = text_of(messages)
    if not _GENERATION.search(template):
        turns = (i for i, message in enumerate(messages) if message["role"] == "assistant")
        return text, [_answer(text_of, text, messages, turn) for turn in turns]
    text, *pieces = text.split(_MARK)
    spans = []
    for answer, rest in zip(pieces[::2], pieces[1::2], strict=True):
        spans.append((len(text), len(text) + len(answer)))
        text += answer + rest
    return text, spans


def _answer(text_of: Callable[..., str], text: str, messages: list[Message], turn: int) -> Span:
    """Find an answer as the text that changes with its message.

    The text of the earlier turns is no guide: many templates treat the last turn differently.
    """
    earlier, stand_in = messages[:turn], {"role": "assistant", "content": _MARK}
    head, found, tail = text_of([*earlier, stand_in, *messages[turn + 1 :]]).partition(_MARK)
    if not found or not text.endswith(tail):
        raise DataError(
            f"cannot tell where the chat template puts message {turn}. Pass a template= that has "
            "{% generation %} and {% endgeneration %} around each answer"
        )
    start, end = len(_common(head, text)), len(text) - len(tail)
    # All that follows the generation prompt is the model's to write, such as an opening tag.
    if earlier and text.startswith(asked := text_of(earlier, True)) and asked != text_of(earlier):
        start = min(start, len(asked))
    closing = _common(text_of([*earlier, stand_in]).partition(_MARK)[2], tail)
    return start, end + len(closing.rstrip() or closing)


def _common(*texts: str) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (These are no paths.)


@functools.lru_cache(maxsize=16)
def compiled(template: str) -> Any:
    """Compile with the settings and helpers that transformers gives templates, in a sandbox."""
    jinja = require("jinja2", "text")
    extensions, sandbox = require("jinja2.ext", "text"), require("jinja2.sandbox", "text")

    class Generation(extensions.Extension):  # type: ignore[name-defined,misc]
        tags = frozenset(["generation"])

        def parse(self, parser: Any) -> Any:
            next(parser.stream)
            mark = jinja.nodes.Output([jinja.nodes.TemplateData(_MARK)])
            return [mark, *parser.parse_statements(("name:endgeneration",), True), mark]

    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, extensions.loopcontrols]
    )
    # Jinja's own would escape for HTML.
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    environment.globals["raise_exception"] = _refuse
    try:
        return environment.from_string(template)
    except jinja.TemplateSyntaxError as error:
        raise DataError(f"line {error.lineno} of the chat template: {error.message}") from None


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
