"""Every Python block of the manual runs, and every link between its pages leads somewhere."""

import doctest
import re
from pathlib import Path

import pytest

import seqfeed as sf

ROOT = Path(__file__).parents[1]
PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
BLOCK = re.compile(r"^(<!-- not run: [^\n]*-->\n+)?```(?:python|pycon)\n(.*?)^```", re.M | re.S)


@PAGES
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    text, names = page.read_text(), {"__name__": "manual"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(2))
        if block[1]:
            continue
        if ">>>" in block[2]:
            test = doctest.DocTestParser().get_doctest(block[2], names, page.name, str(page), line)
            assert runner.run(test, clear_globs=False).failed == 0
            names = test.globs
        else:
            exec(compile("\n" * line + block[2], page, "exec"), names)


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.+)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@PAGES
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_reference_has_every_public_name():
    names = [*sf.__all__, *dir(sf.Dataset), *dir(sf.DatasetIterator)]
    quoted = " ".join(re.findall(r"`[^`]+`", (ROOT / "docs" / "api.md").read_text()))
    assert [n for n in names if n[0] != "_" and not re.search(rf"\b{n}\b", quoted)] == []
