import csv
import gzip
import io
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_helpers import columns, read

import seqfeed as sf
from seqfeed.errors import DataError, LimitError, SchemaError

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = 'id,name,price,count,ok\n04253,José,1234.5,12000,true\n17,"a, ""b""",-2.25,3,false\n'
EXPECTED = {
    "id": [b"04253", b"17"],
    "name": ["José".encode(), b'a, "b"'],
    "price": [1234.5, -2.25],
    "count": [12000, 3],
    "ok": [True, False],
}
SEMICOLONS = CLEAN.replace(",", ";").replace("a; ", "a, ")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n17", "\n\n  \n,,,,\n17") + ",,\n\n",
    "title": "Sales, by item\n\n" + CLEAN,
    "title from a spreadsheet": "Sales,,,,\n,,,,\n" + CLEAN,
    "comments": "# Exported: 2018-02-09\n# a, b, c, d, e\n" + CLEAN,
    "group names": "Item,,Sales,,\n" + CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace("1234.", "1.234,").replace("2.2", "2,2"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "double colons": CLEAN.replace(",", "::").replace("a:: ", "a, "),
    "thousands gaps": CLEAN.replace("1234", "1\u00a0234").replace("12000", "12\u202f000"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t").replace("a\t ", "a, "),
    "bars": CLEAN.replace(",", "|").replace("a| ", "a, "),
    "spaces": CLEAN.replace(",", ", ").replace("a,  ", "a, "),
    "spaces and quoted names": CLEAN.replace(",", ", ")
    .replace("a,  ", "a, ")
    .replace("name", '"name"'),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in the header": CLEAN.replace("ok\n", "ok,\n"),
    "trailing delimiters in the rows": CLEAN.replace("e\n", "e,\n"),
    "other spellings": CLEAN.replace("-2.25", "\u22122.25E+00")
    .replace("true", "TRUE")
    .replace(",3,", ",+3,"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_like_a_clean_one_however_it_was_saved(tmp_path, way):
    found = read(tmp_path / "t.csv", SAVED[way])
    assert found == EXPECTED
    assert [type(found[name][0]) for name in ("price", "count", "ok")] == [float, int, bool]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2"], [1, -2]),
        (["1", "2.0"], [1.0, 2.0]),
        (["1e3", "-inf", ".5"], [1000.0, -math.inf, 0.5]),
        (["1.234"], [1.234]),
        (
            ["1700000000.1234567", "6.02e23", "0.10000000000000000555"],
            [1700000000.1234567, 6.02e23, 0.1],
        ),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["9007199254740993", ""], [b"9007199254740993", b""]),
        (["9223372036854775808"], [b"9223372036854775808"]),
        (["1", "007"], [b"1", b"007"]),
        (["+351912345678"], [b"+351912345678"]),
        (["0x10", "12E3"], [b"0x10", b"12E3"]),
        (["71053", "71054", "85123A"], [b"71053", b"71054", b"85123A"]),
        (["2024-01-31"], [b"2024-01-31"]),
        (["NA", "None", "pt", " a\0 "], [b"NA", b"None", b"pt", b" a\0 "]),
        (["", ""], [b"", b""]),
    ],
)
def test_a_column_gets_a_type_that_loses_nothing(tmp_path, cells, expected):
    found = read(tmp_path / "t.csv", "k,x\n" + "".join(f"a,{cell}\n" for cell in cells))["x"]
    assert found == expected
    assert list(map(type, found)) == list(map(type, expected))


def test_empty_cells_are_nan_unless_a_fill_is_chosen(tmp_path):
    path, text = tmp_path / "t.csv", "n,x,ok,word\n1,0.5,true,a\n,n/a,,\n2,1,false,b\n"
    found = read(path, text)
    assert [math.isnan(found[name][1]) for name in ("n", "x", "ok")] == [True] * 3
    assert found["word"][1] == b""
    filled = read(path, text, fill={"n": -1, "x": 9, "ok": False, "word": "?"})
    assert [repr(column[1]) for column in filled.values()] == ["-1", "9.0", "False", "b'?'"]
    assert read(path, text, columns=["n", "word"], fill=0) == {
        "n": [1, 0, 2],
        "word": [b"a", b"", b"b"],
    }
    assert read(path, text, fill={"n": 0.5})["n"] == [1, 0.5, 2]
    with pytest.raises(SchemaError, match=r"t.csv, record 1: line 3: 'n' has no value.*fill="):
        read(path, text, types={"n": "int64"})
    with pytest.raises(SchemaError, match="'ok' holds bool, so its fill cannot be -1"):
        read(path, text, fill=-1)


def test_stated_types_are_obeyed_or_the_cell_is_named(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b,c,d\n007,12.0,5,1\n8,300,6,0\n")
    types = {"a": "int32", "b": int, "c": "bytes", "d": "bool"}
    row = next(iter(sf.read_table(path, types=types)))
    assert list(map(repr, row.values())) == [
        repr(x) for x in (np.int32(7), np.int64(12), b"5", np.True_)
    ]
    with pytest.raises(SchemaError, match="line 3: 'b' holds 300, which int8 cannot"):
        columns(sf.read_table(path, types={"b": "int8"}))
    with pytest.raises(SchemaError, match=r"no column 'bb', though types= names it.*Is 'b' meant"):
        sf.read_table(path, types={"bb": "int8"})


def test_an_option_finds_the_only_column_that_fits_despite_case_and_spaces(tmp_path):
    path, text = tmp_path / "t.csv", "User  ID,Items,n,N\n,1 2,3,4\n"
    options = {"types": {"items": sf.Seq("int64")}, "fill": {" user id": 7}}
    found = read(path, text, columns=["user id", "ITEMS ", "N"], **options)
    assert found == {"User  ID": [7], "Items": [[1, 2]], "N": [4]}
    with pytest.raises(SchemaError, match="Is 'n' or 'N' meant"):
        read(path, text, columns=["n "])
    with pytest.raises(SchemaError, match="types= names one column twice"):
        read(path, text, types={"items": "bytes", "Items": "int8"})


SENTENCES = [
    ['"Olá.', '"Hello.'],
    ['Adeus."', 'Bye."'],
    ['"Sim."', '"Yes."'],
    ['"És tu?" "Sou."', 'a 5" disk, or two; no'],
]


@pytest.mark.parametrize("chosen", [[0], [2], [3], [0, 1], [0, 2], [2, 1], [0, 1, 2, 3]])
def test_quotes_in_tab_separated_sentences_are_text(tmp_path, chosen):
    rows = [["Um.", "One."], *(SENTENCES[at] for at in chosen), ["Dois.", "Two."]]
    found = read(
        tmp_path / "t.tsv", "".join(f"{pt}\t{en}\n" for pt, en in rows), names=["pt", "en"]
    )
    assert [[pt.decode(), en.decode()] for pt, en in zip(*found.values(), strict=True)] == rows


def test_tab_separated_quoting_is_noticed_however_late_it_starts(tmp_path):
    text = "n\ttext\n" + "1\tplain words\n" * 100_000 + '2\t"say ""hi""\n\tnow"\n'
    assert read(tmp_path / "t.tsv", text)["text"][-1] == b'say "hi"\n\tnow'


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.text('a é,;"\n\t|', max_size=6).map("x{}".format)] * 2), min_size=1),
    st.sampled_from(",;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("a", "b"), *rows])
    found = read(tmp_path_factory.getbasetemp() / "written.csv", text.getvalue())
    assert [(a.decode(), b.decode()) for a, b in zip(*found.values(), strict=True)] == rows


def test_quoted_line_breaks_survive_at_every_place_in_a_large_file(tmp_path):
    cell = 'é\n"é",\n' * 40
    text = "n,text\n" + "".join(
        f'{n},"{cell.replace(chr(34), chr(34) * 2)}"\n' for n in range(6000)
    )
    for encoding in ("utf-8", "utf-16"):
        found = read(tmp_path / "t.csv", text.encode(encoding))
        assert found == {"n": list(range(6000)), "text": [cell.encode()] * 6000}


@pytest.mark.parametrize(
    ("text", "cause", "options", "first"),
    [
        ("1,2.5\n3,4.5\n", r"looks like data.*names=.*2 names", {"names": ["a", "b"]}, [1, 3]),
        (
            "Olá.\tHello.\nSim.\tYes.\n",
            "looks like data",
            {"header": False},
            ["Olá.".encode(), b"Sim."],
        ),
        ("2023,2024\n3,4\n", "header=True", {"header": True}, [3]),
        ("a,a\n1,2\n", "2 columns are named 'a'", {"names": ["a", "b"], "header": True}, [1]),
        ("a;b\n1,234;1\n", r"line 2: 'a' holds '1,234'.*decimal=", {"decimal": ","}, [1.234]),
        ("a;b\n1.234;1\n", r"line 2: 'a' holds '1.234'.*decimal=", {"thousands": "."}, [1234]),
        ("a;b,c\nx;y,z\n", "commas and semicolons", {"delimiter": ";"}, [b"x"]),
        (
            b"a,b\nx,1\nZo\xeb,2\n",
            r"line 3: the byte 0xeb.*encoding=",
            {"encoding": "cp1252"},
            [b"x", "Zoë".encode()],
        ),
        (
            "a,b\n1,2\n\n3,4,5\n6,7\n",
            r"record 1: line 4: the row has 3 cells.*skip_rows=",
            {"skip_rows": [4]},
            [1, 6],
        ),
        (
            'a,b\nx,2\n"y,3\nz,4\n',
            r"line 3: a quote is never closed.*quote=None",
            {"quote": None},
            [b"x", b'"y', b"z"],
        ),
        (
            'a,b\n"x" y,2\n',
            r"line 2: a cell opens with a quote.*quote=None",
            {"quote": None},
            [b'"x" y'],
        ),
        ('a,b\n"x \\"y\\" z",2\n', "escape=", {"escape": "\\"}, [b'x "y" z']),
    ],
)
def test_an_error_names_the_option_that_settles_it(tmp_path, text, cause, options, first):
    with pytest.raises(DataError, match=rf"t\.csv.*{cause}"):
        read(tmp_path / "t.csv", text)
    assert next(iter(read(tmp_path / "t.csv", text, **options).values())) == first


@pytest.mark.parametrize(
    ("text", "cause", "options", "expected"),
    [
        (
            "k,x\na,1.5\nb,#DIV/0!\nc,2\n",
            r"line 3: 'x' holds '#DIV/0!' among numbers.*missing=\['#DIV/0!'\]",
            {"missing": ["#DIV/0!"], "fill": 0},
            [1.5, 0, 2],
        ),
        (
            "k,x\n,kg\na,1\nb,2\n",
            r"line 2: 'x' holds 'kg' among numbers.*skip_rows=",
            {"skip_rows": [2]},
            [1, 2],
        ),
        (
            "k,x\na,1\nb,2\nTotal,3\n",
            r"line 4: .*totals.*skip_footer=1",
            {"skip_footer": 1},
            [1, 2],
        ),
        ("k,x\na,b\nk,x\nc,x\n", "line 3: .*header", {"skip_rows": [3]}, [b"b", b"x"]),
        ("k,x\na,1\n\ufeffk,x\nc,2\n", "line 3: .*header", {"skip_rows": [3]}, [1, 2]),
        ("k,x\nk,x\n", "names=", {"names": ["k", "x"], "header": True}, [b"x"]),
        ("k,x\na,1\nsum,3\n", "skip_footer=0", {"skip_footer": 0}, [1, 3]),
        ("x,k\n1,1\n2,2\nAll,3\n", "line 4: .*skip_footer=1", {"skip_footer": 1}, [1, 2]),
        ("x\n1\n#REF!\n#REF!\n", "missing=", {"missing": ["#REF!"], "fill": 0}, [1, 0, 0]),
        ("k;x\n0,5;1.234\n", "decimal=", {"decimal": ","}, [1234]),
        ("k\tx\n1.000,5\t1.234\n", "decimal=", {"decimal": ","}, [1234]),
        ('k,x\n"1,234.5","1,200"\n', "thousands=", {"thousands": ","}, [1200]),
        (
            "k;x\n1;101,202\n2;404,505,606\n",
            "sf.Seq",
            {"types": {"x": sf.Seq("int64")}},
            [[101, 202], [404, 505, 606]],
        ),
        (
            "x\n9007199254740993\n1.5\n",
            "line 2: .*float64 would change",
            {"types": {"x": "bytes"}},
            [b"9007199254740993", b"1.5"],
        ),
        ("x\n9007199254740993.0\n", "float64 would change", {"types": {"x": "int64"}}, [2**53 + 1]),
        (
            "x\n1700000000.123456789\n",
            "float64 would change",
            {"types": {"x": "float64"}},
            [1700000000.123456789],
        ),
        ("x\n12e345\n", "float64 would change", {"types": {"x": "bytes"}}, [b"12e345"]),
        ("x,,\nfig,red,soft\n", "title or the header.*header=True", {"header": True}, [b"fig"]),
        ("Fruit,,\nx,y,z\nfig,red,soft\n", "skip_rows=1", {"skip_rows": 1}, [b"fig"]),
        (
            "x\nwell now, my friend\nso, there\n",
            "delimiter=",
            {"delimiter": "\t"},
            [b"well now, my friend", b"so, there"],
        ),
        ("```csv\nk,x\na,1\n```\n", "line 4: .*skip_rows=", {"skip_rows": [1, 4]}, [1]),
        ("k\tx\na\t8,20\nb\t3\n", 'decimal=","', {"decimal": ","}, [8.2, 3]),
        ('k,x\na,"1,200"\nb,3\n', 'thousands=","', {"thousands": ","}, [1200, 3]),
        ("k,x\na,1 200\nb,3\n", 'thousands=" "', {"thousands": " "}, [1200, 3]),
        ("k,x\na,$1.50\n", "types=", {"types": {"x": "bytes"}}, [b"$1.50"]),
    ],
)
def test_a_doubt_is_an_error_that_names_the_option(tmp_path, text, cause, options, expected):
    with pytest.raises(DataError, match=cause):
        read(tmp_path / "t.csv", text)
    assert read(tmp_path / "t.csv", text, **options)["x"] == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("", {}, {}),
        ("a,b\n", {}, {}),
        (",a\n0,x\n1,y\n", {}, {"column_1": [0, 1], "a": [b"x", b"y"]}),
        ("A,B\n1,2\n", {"names": ["a", "b"]}, {"a": [1], "b": [2]}),
        ("1,5;2,5\n", {"header": False}, {"column_1": [1.5], "column_2": [2.5]}),
        ('word\nx\n""\n\ny\n', {}, {"word": [b"x", b"", b"y"]}),
        ("tags\na|b\nc|d\n", {}, {"tags": [b"a|b", b"c|d"]}),
        ("Report\npt\ten\nsim\tyes\n", {}, {"pt": [b"sim"], "en": [b"yes"]}),
        ("#id,n\n#1,2\n", {}, {"#id": [b"#1"], "n": [2]}),
        ("x,y\na,b\n1,2\n", {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ("a;b\n1.2;0,5\n", {}, {"a": [1.2], "b": [0.5]}),
    ],
)
def test_small_and_odd_tables(tmp_path, text, options, expected):
    assert read(tmp_path / "t.csv", text, **options) == expected


LATE = {"2.5": 2.5, "007": b"007", "C536379": b"C536379"}


@pytest.mark.parametrize("last", LATE)
def test_the_last_row_of_a_large_file_counts_towards_the_type_of_the_first(tmp_path, last):
    path = tmp_path / "t.csv"
    found = read(path, "x,padding\n" + f"1,{'.' * 100}\n" * 25_000 + f"{last},.\n")["x"]
    assert (found[-1], type(found[0])) == (LATE[last], type(LATE[last]))
    rows, seen = sf.read_table(path, scan_bytes=1), []
    with pytest.raises(SchemaError, match=f"record 25000: line 25002: 'x' holds '{last}'.*types="):
        seen.extend(row["x"] for row in rows)
    assert seen == [1] * 25_000


def test_files_are_joined_by_column_name_whatever_their_dialects(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("")
    (tmp_path / "3.csv").write_text("b;a\n3;4,5\n")
    assert columns(sf.read_table(tmp_path)) == {"a": [1.0, 4.5], "b": [2, 3]}
    (tmp_path / "4.csv").write_text("a,c\n5,6\n")
    with pytest.raises(SchemaError, match=r"4.csv: there is no column 'b'.*columns="):
        sf.read_table(tmp_path)
    assert columns(sf.read_table(tmp_path, columns=["a"])) == {"a": [1.0, 4.5, 5.0]}


def test_a_column_that_only_a_later_file_has_is_an_error_that_shows_the_columns(tmp_path):
    (tmp_path / "1.csv").write_text("a\n1\n")
    (tmp_path / "2.csv").write_text("a,b\n2,3\n")
    for scan_bytes in (1, None):
        with pytest.raises(SchemaError, match=r"2.csv: .*column 'b'.*columns=\['a'\]"):
            columns(sf.read_table(tmp_path, scan_bytes=scan_bytes))
    assert columns(sf.read_table(tmp_path, columns=["a"])) == {"a": [1, 2]}


def test_a_long_id_beyond_the_scan_is_not_rounded_in_a_column_with_gaps(tmp_path):
    (tmp_path / "1.csv").write_text("id,n\n1,1\n,1\n")
    (tmp_path / "2.csv").write_text("id,n\n9007199254740993,1\n")
    with pytest.raises(SchemaError, match=r"2.csv.*line 2: .*float64 would change"):
        columns(sf.read_table(tmp_path, scan_bytes=100))


def test_a_file_that_is_rewritten_after_the_scan_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,y\n1,100\n")
    rows = sf.read_table(path)
    path.write_text("y,x\n100,1\n")
    with pytest.raises(DataError, match=r"t\.csv.*(changed|replaced)"):
        list(rows)


@pytest.mark.parametrize("options", [{}, {"delimiter": "::"}])
def test_movielens_files_are_divided_at_double_colons(tmp_path, options):
    text = '1::Film, A: Part 2 (1990)::Drama|Film Noir\n2::"Shows" Cats (1998)::War\n'
    options = {**options, "types": {"genres": sf.Seq("bytes")}, "list_delimiter": "|"}
    assert read(tmp_path / "movies.dat", text, names=["id", "title", "genres"], **options) == {
        "id": [1, 2],
        "title": [b"Film, A: Part 2 (1990)", b'"Shows" Cats (1998)'],
        "genres": [[b"Drama", b"Film Noir"], [b"War"]],
    }


def test_a_long_delimiter_stays_in_a_quoted_cell_and_in_messages(tmp_path):
    path = tmp_path / "t.csv"
    assert read(path, 'a¦b\n"x¦y"¦1\n', delimiter="¦") == {"a": ["x¦y".encode()], "b": [1]}
    with pytest.raises(DataError, match=r"line 3: .*divided by '::'.*'3::4::5'"):
        read(path, "a::b\n1::2\n3::4::5\n6::7\n")
    with pytest.raises(DataError, match="0x1f"):
        read(path, "a::b\n1\x1f2\n", delimiter="::")
    assert read(path, "f,n\nstd::max,1\nstd::min,2\n")["f"] == [b"std::max", b"std::min"]


def lists_in(tmp_path, cells, dtype, **options):
    text = io.StringIO()
    csv.writer(text).writerows([("k", "x"), *enumerate(cells)])
    return read(tmp_path / "t.csv", text.getvalue(), types={"x": sf.Seq(dtype)}, **options)["x"]


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        (["[1, 2]", "[]", "", "NA", "3"], "int64", [[1, 2], [], [], [], [3]]),
        (["[ 1  22\n 3]", "4 5"], "int64", [[1, 22, 3], [4, 5]]),
        (["(1,)", "{2,3}", "9007199254740993,0"], "int64", [[1], [2, 3], [2**53 + 1, 0]]),
        (["0.5;-1e2", "2"], "float32", [[0.5, -100], [2]]),
        (["a b", "NA", ""], "bytes", [[b"a", b"b"], [b"NA"], []]),
        (["a|b", "c"], "bytes", [[b"a", b"b"], [b"c"]]),
        (['["a, b", "\\u00e9\\""]', "[]"], "bytes", [[b"a, b", 'é"'.encode()], []]),
        (
            ["['a' 'b']", repr(["it's", "上\n\0"])],
            "bytes",
            [[b"a", b"b"], [b"it's", "上\n\0".encode()]],
        ),
    ],
)
def test_cells_of_a_seq_column_are_lists(tmp_path, cells, dtype, expected):
    assert lists_in(tmp_path, cells, dtype) == expected


@pytest.mark.parametrize(
    ("cells", "dtype", "cause"),
    [
        (["1 2", "[1 ... 9]"], "int64", r"line 3: 'x' holds '\.\.\.'"),
        (["1,2", "1,,2"], "int64", "line 3: 'x' has no value"),
        (["[1, 2"], "int64", r"line 2: 'x' holds '\[1'"),
        (["a|b", "c d"], "bytes", "list_delimiter="),
        (["a", "[UNK]"], "bytes", "line 3: .*list_delimiter="),
    ],
)
def test_a_list_that_is_broken_or_has_two_readings_is_an_error(tmp_path, cells, dtype, cause):
    with pytest.raises(SchemaError, match=cause):
        lists_in(tmp_path, cells, dtype)


def test_a_decimal_comma_divides_only_lists_that_cannot_hold_fractions(tmp_path):
    assert lists_in(tmp_path, ["1,5 2,5"], "float32", decimal=",") == [[1.5, 2.5]]
    assert lists_in(tmp_path, ["1,200"], "int64", decimal=",") == [[1, 200]]


def test_a_seq_is_refused_for_single_values_of_another_format(tmp_path):
    with pytest.raises(SchemaError, match="'x' holds single values"):
        read(tmp_path / "t.jsonl", '{"x": 1}\n', types={"x": sf.Seq("int64")})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04\x14\0", "Excel workbook"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (gzip.compress(CLEAN.encode())[:-9], "cut|ends"),
    ],
)
def test_a_file_that_is_no_table_says_what_it_is(tmp_path, content, cause):
    with pytest.raises(DataError, match=rf"t\.csv.*({cause})"):
        read(tmp_path / "t.csv", content)


@pytest.mark.parametrize(
    "text", ["a,b\n1," + "x" * (3 << 20), 'a,b\n1,"' + "x\n" * (2 << 20)], ids=len
)
def test_an_endless_row_stops_at_the_limit(tmp_path, monkeypatch, text):
    monkeypatch.setattr("seqfeed.limits.record_bytes", 1 << 20)
    with pytest.raises(LimitError, match=r"line 2: .*limits.record_bytes"):
        read(tmp_path / "t.csv", text)


def test_tatoeba_reads_byte_for_byte(shared_data):
    path = shared_data / "tatoeba-por-eng.tsv"
    found = columns(sf.read_table(path, names=["pt", "en"]))
    assert (
        b"".join(b"%s\t%s\n" % pair for pair in zip(*found.values(), strict=True))
        == path.read_bytes()
    )
    with pytest.raises(DataError, match="names="):
        sf.read_table(path)


@pytest.mark.slow
def test_online_retail_reads_as_the_csv_module_has_it(shared_data):
    path = shared_data / "online-retail.csv.gz"
    found = columns(sf.read_table(path))
    with gzip.open(path, "rt") as file:
        _, *rows = csv.reader(file)
    kinds = (int, str.encode, int, str.encode, int, float)
    expected = [
        list(map(kind, cells)) for kind, cells in zip(kinds, zip(*rows, strict=True), strict=True)
    ]
    assert len(rows) == 406_829
    assert list(found.values()) == expected


def test_a_first_line_that_may_be_a_title_or_data_is_an_error(tmp_path):
    path, text = tmp_path / "t.tsv", "Pairs\t\n\t\na\tb\n"
    with pytest.raises(DataError, match=r"'Pairs' may be a title or data.*header=False"):
        read(path, text, names=["x", "y"])
    assert read(path, text, names=["x", "y"], header=False)["y"] == [b"", b"b"]
