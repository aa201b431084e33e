"""A table that a release did not publish, made from what it did. No budget is spent."""

from dataclasses import replace

from popbench.common.wording import listed
from popbench.config.messages import validated
from popbench.config.tables import TableConfig
from popbench.datasets.tables import build_table, check_tables, named_in
from popbench.errors import PopbenchError
from popbench.io.files import file_stem
from popbench.io.text import fold
from popbench.queries.derivation import derive, follows_from
from popbench.queries.tables import Table
from popbench.release.contents import Contents, TableCounts


def asked_table(contents: Contents, text: str | list[str], options: dict[str, object]) -> Table:
    """`text` names features, or a table of the release. `options` are a table's config keys."""
    schema, published = contents.schema, contents.workload.tables
    given = {key: value for key, value in options.items() if value not in (None, {})}
    config = validated(TableConfig, {"by": named_in(text, schema), **given})
    try:
        table = build_table(schema, config)
    except PopbenchError:
        for table in published if isinstance(text, str) and not given else ():
            if fold(str(text)) in (fold(table.name), fold(file_stem(table.name))):
                return table
        raise
    same = [other.finest(schema) for other in published if other.partition == table.partition]
    if same and config.down_to is None:
        table = replace(table, depth=max(same))
    check_tables(schema, [table], "the query")
    return table


def further_table(contents: Contents, table: Table) -> TableCounts:
    """From the records, or else from a published table, down to the level that it allows."""
    schema, stop = contents.schema, table.n_nodes(contents.schema)
    if (cells := contents.counted(table)) is not None:
        return contents.with_interval(table, cells)
    sources = [source for source in contents.whole_tables if follows_from(schema, table, source)]
    # Fewer cells to add up mean less noise.
    for source in sorted(sources, key=lambda s: (-min(s.n_nodes(schema), stop), s.size)):
        if (known := contents.cells(source)) is not None:
            return contents.with_interval(table, derive(schema, table, source, known[:, :stop]))
    names = [f"'{source.name}'" for source in contents.whole_tables]
    held = listed(names[:20] + ["more"] * (len(names) > 20)) or "no whole table"
    raise PopbenchError(
        f"The table '{table.name}' cannot be made from this release, which has no records and "
        f"no table that adds up to it. It holds {held}. Ask for part of one of those, or make a "
        "release with records, such as fusion's."
    )
