"""Tables as LaTeX. They need `booktabs`, and shrink to the text width if `graphicx` is loaded."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from omrl_core.report.table import Best, Table, Value, parts

ROWS_A_PAGE = 60
LETTERS_A_LINE = 165  # more would have to shrink beyond reading

_SYMBOLS = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*`"},  # these mean something after \\ or ! or ?
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "“": "``",
    "”": "''",
    "’": "'",
    "λ": r"$\lambda$",
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {letter}"): f"$\\{letter}$"
        for letter in re.findall(
            r"\w+",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau "
            "upsilon phi chi psi omega",
        )
    },
}
_ACCENTED = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿœßčšžłćńśźżřěğş"


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii() or char.lower() in _ACCENTED:
        return _SYMBOLS.get(char, char)
    # pdfLaTeX stops at a character that it has no glyph for; XeLaTeX and LuaLaTeX do not.
    return rf"\ifdefined\Umathchar {char}\else (U+{ord(char):04X})\fi{{}}"


def escape(text: str) -> str:
    return "".join(map(_character, re.sub(r"-(?=-)", "-\0", text))).replace("\0", "{}")


def _cell(value: Value) -> str:
    if isinstance(value, str) or value is None:
        return escape(parts(value)[0])
    shown, interval = (part.replace("-", "$-$").replace("±", r"$\pm$") for part in parts(value))
    shown = rf"\textbf{{{shown}}}" if isinstance(value, Best) else shown
    return rf"{shown} {{\scriptsize {interval}}}" if interval else shown


def _row(values: Iterable[Value]) -> str:
    return " & ".join(map(_cell, values)) + r" \\"


def _heading(title: str) -> str:
    """A column's title, with `(published)` or the like on a second line."""
    lines = re.split(r" (?=[(\[])", title, maxsplit=1)
    stacked = r"\\".join(map(escape, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}" if lines[1:] else stacked


def _column_blocks(source: Table) -> list[list[int]]:
    """Groups of columns that fit a line. Each repeats the leading columns, which name the rows."""
    widths = [
        2 + max(len(" ".join(parts(value))) for value in (title.split(" (")[0], *values))
        for title, *values in zip(source.columns, *source.rows, *source.footer, strict=True)
    ]
    numeric = source.numeric()
    names = numeric.index(True) if any(numeric) else len(numeric)
    rest = range(names, len(widths))
    blocks = math.ceil(sum(widths[names:]) / max(60, LETTERS_A_LINE - sum(widths[:names])))
    size = max(1, math.ceil(len(rest) / max(1, blocks)))
    return [[*range(names), *rest[i : i + size]] for i in range(0, max(1, len(rest)), size)]


def table(source: Table) -> str:
    """One float, or several where the table is too long or too wide for a page."""
    floats: list[str] = []
    starts = range(0, max(1, len(source.rows)), ROWS_A_PAGE)
    for block in _column_blocks(source):
        for start in starts:
            rows = source.rows[start : start + ROWS_A_PAGE]
            part = replace(
                source,
                columns=[source.columns[i] for i in block],
                rows=[[row[i] for i in block] for row in rows],
                footer=[[row[i] for i in block] for row in source.footer if start == starts[-1]],
            )
            floats.append(_float(part, continued=bool(floats)))
    return "\n".join(floats)


def _float(source: Table, continued: bool) -> str:
    caption = [f"{source.title}, continued."] if continued else [f"{source.title}.", *source.notes]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(' '.join(caption))}}}",
        *([] if continued else [rf"\label{{tab:{source.name}}}"]),
        r"\smallskip" + (r"\scriptsize" if len(source.rows) > 35 else r"\small"),
        r"\setlength{\tabcolsep}{4pt}",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('lr'[right] for right in source.numeric())}}}",
        r"\toprule",
        " & ".join(map(_heading, source.columns)) + r" \\",
        r"\midrule",
        *map(_row, source.rows),
        *([r"\midrule", *map(_row, source.footer)] if source.footer else []),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def document(tables: Iterable[Table]) -> str:
    """A document that shows every table, to compile in their folder."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=15mm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        *([rf"\input{{{source.name}}}\clearpage" for source in tables] or ["No results."]),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
