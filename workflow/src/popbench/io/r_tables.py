"""What sets the output of R's write.table apart from CSV."""

import re

from popbench.io.csv_guessing import split_rows

_QUOTED_NAMES = re.compile(r'"[^",;\t|]*"( "[^"]*")+ *')


def has_r_header(head: str) -> bool:
    """Whether the first line is quoted names with spaces between them."""
    return bool(_QUOTED_NAMES.fullmatch(head.lstrip("\n").partition("\n")[0]))


def has_row_names(body: str, separator: str, names: list[str]) -> bool:
    """Whether the first rows start with a name, for which the header has no field.

    This takes two rows that would be refused as too wide otherwise. A file with one row less
    still has one of them, so it is read the same way or not at all.
    """
    # Lines with R's own quoting have no say, since their width depends on the answer.
    lines = [line for line in body.split("\n") if '\\"' not in line]
    rows = split_rows("\n".join(lines), separator)
    wide = [row for row in rows if len(row.cells) == len(names) + 1]
    named = max(position for position, name in enumerate(names) if name) + 1
    # Among commas, a bare number before one more field is more often a decimal comma's work.
    start = re.compile('"' if separator == "," else rf'"|\d+{re.escape(separator)}')
    return (
        sum(bool(row.cells[named]) for row in wide) >= 2
        and all(start.match(lines[row.first_line - 1]) for row in wide)
        and len({row.cells[0] for row in wide}) > len(rows) / 2
    )


def without_r_spellings(body: bytes, separator: str) -> bytes:
    """R writes a quote inside text as \\", and a blank as NA outside quotes."""
    border = re.escape(separator.encode())
    outside_quotes = rb'(?=[^"\n]*(?:"[^"\n]*"[^"\n]*)*$)'
    bare_na = rb"NA(?<![^\n%b]NA)(?![^\n%b])%b" % (border, border, outside_quotes)
    # A quoted no-break space is trimmed to a blank, yet keeps a row of blanks from being a gap.
    return re.sub(bare_na, '"\xa0"'.encode(), body.replace(b'\\"', b'""'), flags=re.MULTILINE)
