"""Learning a WordPiece vocabulary, and describing one as a tokenizer.json.

Version 1.0 of the tokenizers library has no trainers, and those of 0.2x break ties at random. This
one gives the same vocabulary for the same text under both, so every rank can train its own copy.
"""

from __future__ import annotations

import heapq
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from seqfeed.errors import DataError
from seqfeed.features.backend import Backend

RESERVED = ("[PAD]", "[UNK]", "[START]", "[END]")
_CONTINUES = "##"
_LONGEST_WORD = 100  # As in BERT: a longer word is unknown.
_CHUNKS_HELD = 200_000
_SPECIAL = re.compile(r"\[[A-Z]+\]|</?(?:s|pad|unk|mask)>")
_ENDS = (("[CLS]", "[SEP]"), ("[START]", "[END]"), ("[BOS]", "[EOS]"), ("<s>", "</s>"))

Pair = tuple[str, str]


def definition(tokens: Sequence[str], *, lowercase: bool | None = None) -> str:
    """Return the tokenizer.json of a BERT-style tokenizer whose ids are positions in `tokens`.

    Without `lowercase`, text is lowercased if no token has a capital letter.
    """
    ids = {token: index for index, token in enumerate(tokens)}
    unknown = next((token for token in ("[UNK]", "<unk>") if token in ids), None)
    if unknown is None:
        raise DataError("a WordPiece vocabulary needs the token [UNK] on a line of its own")
    special = [token for token in ids if _SPECIAL.fullmatch(token)]
    text = "".join(token for token in ids if not _SPECIAL.fullmatch(token))
    strip_accents = lowercase
    if lowercase is None:
        lowercase = not re.search("[A-ZΑ-ΩА-Я]", text)  # noqa: RUF001
        strip_accents = lowercase and not re.search("[à-åç-ïñ-öù-ýά-ίёй]", text)
    ends = next((pair for pair in _ENDS if pair[0] in ids and pair[1] in ids), None)
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    return json.dumps(
        {
            "version": "1.0",  # The layout that every version of the library reads.
            "truncation": None,
            "padding": None,
            "added_tokens": [
                {"id": ids[token], "content": token, "special": True, **flags} for token in special
            ],
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": True,
                "strip_accents": strip_accents,
                "lowercase": lowercase,
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": ends
            and {
                "type": "BertProcessing",
                "cls": [ends[0], ids[ends[0]]],
                "sep": [ends[1], ids[ends[1]]],
            },
            "decoder": {"type": "WordPiece", "prefix": _CONTINUES, "cleanup": True},
            "model": {
                "type": "WordPiece",
                "unk_token": unknown,
                "continuing_subword_prefix": _CONTINUES,
                "max_input_chars_per_word": _LONGEST_WORD,
                "vocab": ids,
            },
        },
        ensure_ascii=False,
    )


def count_words(batches: Iterable[list[str]], *, lowercase: bool) -> Counter[str]:
    """Count the words of some texts, cleaned and split exactly as the tokenizer will do it."""
    words: Counter[str] = Counter()
    chunks: Counter[str] = Counter()
    for texts in batches:
        chunks.update(" ".join(texts).split(" "))
        if len(chunks) >= _CHUNKS_HELD:
            _add_words(words, chunks, lowercase)
            chunks.clear()
    _add_words(words, chunks, lowercase)
    return words


def _add_words(words: Counter[str], chunks: Counter[str], lowercase: bool) -> None:
    # Version 1.0 does not expose its normalizer or splitter, so a tokenizer that knows only
    # single letters spells the words out for us.
    seen = " ".join(set("".join(chunks)))
    letters = sorted(set(seen + unicodedata.normalize("NFD", seen + seen.lower())))
    tokens = [*RESERVED, *letters, *(_CONTINUES + letter for letter in letters)]
    spelling = [" "] * len(RESERVED) + [" " + letter for letter in letters] + letters
    speller = Backend(definition(tokens, lowercase=lowercase))
    encodings = speller.encode(list(chunks), special_tokens=False)
    for encoding, count in zip(encodings, chunks.values(), strict=True):
        for word in "".join(map(spelling.__getitem__, encoding.ids)).split():
            words[word] += count


def learn(words: Mapping[str, int], size: int, *, min_count: int = 2) -> list[str]:
    """Return at most `size` tokens: reserved ones, letters, then the commonest joins of tokens.

    >>> learn({"ab": 3, "abc": 2}, 12)
    ['[PAD]', '[UNK]', '[START]', '[END]', 'a', 'b', 'c', '##a', '##b', '##c', 'ab', 'abc']
    """
    tokens = dict.fromkeys([*RESERVED, *_alphabet(words, size - len(RESERVED))])
    spelled = {word: [word[0], *(_CONTINUES + letter for letter in word[1:])] for word in words}
    counts: Counter[Pair] = Counter()
    holders: defaultdict[Pair, set[str]] = defaultdict(set)
    for word, pieces in spelled.items():
        if all(piece in tokens for piece in pieces):
            for pair in pairwise(pieces):
                counts[pair] += words[word]
                holders[pair].add(word)
    queue = [(-count, pair) for pair, count in counts.items()]
    heapq.heapify(queue)
    while queue and len(tokens) < size:
        negated, best = heapq.heappop(queue)
        if -negated != counts[best]:  # An entry from before the pair's count last changed.
            continue
        if counts[best] < min_count:
            break
        joined = best[0] + best[1].removeprefix(_CONTINUES)
        tokens[joined] = None
        changes: Counter[Pair] = Counter()
        for word in holders.pop(best):
            for pair in pairwise(spelled[word]):
                changes[pair] -= words[word]
            spelled[word] = _join(spelled[word], best, joined)
            for pair in pairwise(spelled[word]):
                changes[pair] += words[word]
                holders[pair].add(word)
        for pair, change in changes.items():
            counts[pair] += change
            if change and counts[pair]:
                heapq.heappush(queue, (-counts[pair], pair))
    return list(tokens)


def _alphabet(words: Mapping[str, int], room: int) -> list[str]:
    """Return the letters that fit, commonest first, as a word's start and as its continuation."""
    uses: Counter[str] = Counter()
    for word, count in words.items():
        uses[word[0]] += count
        for letter in word[1:]:
            uses[_CONTINUES + letter] += count
    # A letter of a word may turn up anywhere in another, unlike punctuation and Han characters,
    # which always stand alone.
    for letter in {letter for word in words if len(word) > 1 for letter in word}:
        uses.update({letter: 0, _CONTINUES + letter: 0})
    kept = sorted(uses, key=lambda piece: (-uses[piece], piece))[:room]
    return sorted(kept, key=lambda piece: (len(piece), piece))


def _join(pieces: list[str], pair: Pair, joined: str) -> list[str]:
    result: list[str] = []
    for piece in pieces:
        if piece == pair[1] and result and result[-1] == pair[0]:
            result[-1] = joined
        else:
            result.append(piece)
    return result
