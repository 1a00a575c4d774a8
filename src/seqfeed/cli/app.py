"""The commands. Each is one call of a public function, and the printing of its result."""

import io
import logging
import signal
import sys
from contextlib import closing
from dataclasses import asdict
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import seqfeed as sf
from seqfeed.cli import console, options, printing
from seqfeed.cli.console import command
from seqfeed.cli.options import (
    AsJson,
    Compression,
    Force,
    Format,
    Inputs,
    Output,
    Reading,
    SkipDamage,
    Storage,
)
from seqfeed.io import targets
from seqfeed.storage.files import File
from seqfeed.storage.publish import publishing

_STYLE: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
app = typer.Typer(no_args_is_help=True, **_STYLE)
cache = typer.Typer(**_STYLE)


def _list_of(name: str, help: str) -> Any:
    return Option(name, metavar="A,B", help=help, show_default=False)


def _common(storage: list[str] | None) -> dict[str, Any]:
    return {"storage_options": options.settings(storage), "progress": console.shows_progress()}


def _reading(format: str | None, read: list[str] | None, skip: bool) -> dict[str, Any]:
    return {
        "format": format,
        "read_options": options.reading(read),
        "on_damage": options.on_damage(skip),
    }


def _version(asked: bool) -> None:
    if asked:
        console.say(f"seqfeed {sf.__version__}")
        raise typer.Exit


@app.callback()
def seqfeed(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Look into, check and convert TFRecord files.

    The exit status is 1 for a damaged file, and 2 for any other error.
    """


@app.command()
@command
def describe(
    files: Inputs,
    html: Annotated[
        str | None, Option(metavar="PAGE", help="Also write a page with plots.")
    ] = None,
    schema: Annotated[
        Literal["seqfeed", "tensorflow"], Option(help="Whose schema to print.")
    ] = "seqfeed",
    max_length: Annotated[
        list[int] | None, Option(min=1, metavar="N", help="A length to assess. Repeatable.")
    ] = None,
    batch_size: Annotated[int, Option(min=1, metavar="N", help="For the cost of padding.")] = 256,
    format: Format = None,
    read: Reading = None,
    skip_damage: SkipDamage = False,
    force: Force = False,
    storage: Storage = None,
    as_json: AsJson = False,
) -> None:
    """Show features, values, lengths and a schema to paste."""
    common, data = _common(storage), files if files[1:] else files[0]
    if html is not None:
        from seqfeed.io.tfds.shards import find_described

        inputs = find_described(data, common["storage_options"])
        targets.check_targets(
            [html], inputs, force or printing.is_our_page(html), common["storage_options"]
        )
    found = sf.describe(
        data,
        max_lengths=max_length or None,
        batch_size=batch_size,
        **_reading(format, read, skip_damage),
        **common,
    )
    if html is not None:
        with publishing(File.at(html, common["storage_options"])) as stream:
            stream.write(found.to_html().encode())
    if as_json:
        console.say_json(found.to_dict())
    else:
        printing.description(found, schema)


@app.command()
@command
def head(
    files: Inputs,
    lines: Annotated[int, Option("-n", "--lines", min=0, metavar="N", help="How many.")] = 10,
    format: Format = None,
    read: Reading = None,
    skip_damage: SkipDamage = False,
    storage: Storage = None,
    as_json: Annotated[bool, Option("--json", hidden=True)] = False,
) -> None:
    """Print the first records as JSON Lines."""
    given = _reading(format, read, skip_damage)
    _print_lines(sf.json_lines(files, lines, **given, storage_options=options.settings(storage)))


@app.command()
@command
def cat(
    files: Inputs,
    format: Format = None,
    read: Reading = None,
    skip_damage: SkipDamage = False,
    storage: Storage = None,
    as_json: Annotated[bool, Option("--json", hidden=True)] = False,
) -> None:
    """Print every record as JSON Lines."""
    given = {**_reading(format, read, skip_damage), **_common(storage)}
    given["progress"] &= printing.goes_to_file()  # A bar would tear lines on the same screen.
    _print_lines(sf.json_lines(files, **given))


def _print_lines(pieces: Any) -> None:
    with closing(pieces):
        for piece in pieces:
            console.write(piece)


@app.command()
@command
def count(
    files: Inputs,
    each: Annotated[bool, Option("--each", help="Also print each file's count.")] = False,
    skip_damage: SkipDamage = False,
    storage: Storage = None,
    as_json: AsJson = False,
) -> None:
    """Print the number of records."""
    counts = sf.count_each(files, on_damage=options.on_damage(skip_damage), **_common(storage))
    total = sum(records for _, records in counts)
    if as_json:
        files_found = [{"path": path, "records": records} for path, records in counts]
        return console.say_json({"records": total, "files": files_found})
    for path, records in counts if each else ():
        console.say(f"{records:>{len(str(total))}} {path}")
    return console.say(f"{total} total" if each else str(total))


@app.command()
@command
def verify(files: Inputs, storage: Storage = None, as_json: AsJson = False) -> int:
    """List every damaged range; exit with 1 if there is any."""
    report = sf.verify(files, **_common(storage))
    try:
        console.say_json(report.to_dict()) if as_json else printing.verification(report)
    except BrokenPipeError:  # The verdict stands, whether or not it was read.
        console.closed_pipe()
    return 0 if report.ok else console.DAMAGED


@app.command()
@command
def repair(
    files: Inputs,
    target: Output,
    compression: Compression = "auto",
    force: Force = False,
    storage: Storage = None,
    as_json: AsJson = False,
) -> None:
    """Copy every whole record to a new file, and list the rest."""
    target = options.output(target)
    report = sf.repair(files, target, compression=compression, force=force, **_common(storage))
    if as_json:
        console.say_json({**report.to_dict(), "output": target})
    else:
        printing.repair(report, target)


@app.command()
@command
def convert(
    files: Inputs,
    target: Output,
    format: Format = None,
    to: Annotated[
        str | None, Option(metavar="FORMAT", help="Of the output, if not its suffix.")
    ] = None,
    columns: Annotated[list[str] | None, _list_of("--columns", "Keep only these.")] = None,
    feature_lists: Annotated[
        list[str] | None, _list_of("--feature-lists", "Write these lists as feature lists.")
    ] = None,
    group_by: Annotated[
        list[str] | None, _list_of("--group-by", "Write one SequenceExample for each key.")
    ] = None,
    order_by: Annotated[
        list[str] | None, _list_of("--order-by", "Sort by these; ties keep their file order.")
    ] = None,
    time_format: Annotated[
        list[str] | None,
        Option(
            metavar="FORMAT", help="Of times in --order-by, as in %d/%m/%Y, or text. Repeatable."
        ),
    ] = None,
    on_missing_key: Annotated[
        Literal["raise", "skip", "group"], Option(help="For rows without a value for --group-by.")
    ] = "raise",
    shuffle: Annotated[bool, Option("--shuffle", help="Write in random order.")] = False,
    seed: Annotated[
        int | None, Option(min=0, metavar="N", help="Makes that order repeatable.")
    ] = None,
    shards: Annotated[int, Option(min=1, metavar="N", help="How many files to write.")] = 1,
    compression: Compression = "auto",
    escape_formulas: Annotated[
        bool, Option(help="In CSV, put ' before text that a spreadsheet would run.")
    ] = True,
    memory: Annotated[
        str, Option(metavar="SIZE", help="For sorting; the rest is on disk.")
    ] = "1GB",
    temp_dir: Annotated[str | None, Option(metavar="FOLDER", help="Where on disk.")] = None,
    read: Reading = None,
    skip_damage: SkipDamage = False,
    force: Force = False,
    storage: Storage = None,
    as_json: AsJson = False,
) -> None:
    """Convert among TFRecord, Parquet, JSON Lines and CSV."""
    target = options.output(target)
    with options.with_standard_input(files, temp_dir) as inputs:
        done = sf.convert(
            inputs,
            target,
            to=to,
            columns=options.names(columns) or None,
            feature_lists=options.names(feature_lists),
            group_by=options.names(group_by),
            order_by=options.names(order_by),
            time_format=time_format,
            on_missing_key=on_missing_key,
            shuffle=shuffle,
            seed=seed,
            shards=shards,
            compression=compression,
            escape_formulas=escape_formulas,
            memory=options.byte_count(memory),
            temp_dir=temp_dir,
            force=force,
            **_reading(format, read, skip_damage),
            **_common(storage),
        )
    console.say_json(asdict(done)) if as_json else printing.conversion(done)


@app.command()
@command
def index(
    files: Inputs,
    unpack: Annotated[
        bool, Option("--unpack", help="Also copy compressed or remote files, for a full shuffle.")
    ] = False,
    skip_damage: SkipDamage = False,
    storage: Storage = None,
    as_json: AsJson = False,
) -> None:
    """Build the indexes for random access ahead of time."""
    given = {"unpack": unpack, "on_damage": options.on_damage(skip_damage), **_common(storage)}
    built = sf.build_index(files, **given)
    if as_json:
        total = sum(each.records for each in built)
        console.say_json({"records": total, "files": list(map(asdict, built))})
    else:
        printing.indexes(built)


Sources = Annotated[
    list[str] | None, Argument(metavar="[FILES]...", help="Only what was made from these.")
]
app.add_typer(cache, name="cache")


@cache.callback(invoke_without_command=True)
def cache_default(context: typer.Context, as_json: AsJson = False) -> None:
    """List or clear what seqfeed keeps on disk."""
    context.obj = as_json
    if context.invoked_subcommand is None:
        cache_list(context, as_json=as_json)


@cache.command("list")
@command
def cache_list(
    context: typer.Context, files: Sources = None, storage: Storage = None, as_json: AsJson = False
) -> None:
    """List indexes and plain copies."""
    entries = sf.list_cache(files or None, storage_options=options.settings(storage))
    printing.cache(entries, removed=False, as_json=as_json or context.obj)


@cache.command("clear")
@command
def cache_clear(
    context: typer.Context, files: Sources = None, storage: Storage = None, as_json: AsJson = False
) -> None:
    """Remove them. They are made again when needed."""
    entries = sf.clear_cache(files or None, storage_options=options.settings(storage))
    printing.cache(entries, removed=True, as_json=as_json or context.obj)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(console.EscapedLog())
    logging.getLogger("seqfeed").addHandler(handler)
    # As an exception, so that unfinished output and temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="seqfeed")
