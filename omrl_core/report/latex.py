"""Tables as LaTeX. They need `booktabs`, and shrink to the text width if `graphicx` is loaded."""

import re
import unicodedata
from collections.abc import Iterable

from omrl_core.report.table import Best, Table, Value, parts

ROWS_A_PAGE = 60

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


def table(source: Table) -> str:
    """One float, or one a page where the table is longer than that."""
    starts = range(0, max(1, len(source.rows)), ROWS_A_PAGE)
    return "\n".join(_float(source, start, start == starts[-1]) for start in starts)


def _float(source: Table, start: int, last: bool) -> str:
    rows = source.rows[start : start + ROWS_A_PAGE]
    caption = [f"{source.title}, continued."] if start else [f"{source.title}.", *source.notes]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(' '.join(caption))}}}",
        *([] if start else [rf"\label{{tab:{source.name}}}"]),
        r"\smallskip" + (r"\scriptsize" if len(rows) > 35 else r"\small"),
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('lr'[right] for right in source.numeric())}}}",
        r"\toprule",
        _row(source.columns),
        r"\midrule",
        *map(_row, rows),
        *([r"\midrule", *map(_row, source.footer)] if last and source.footer else []),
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
