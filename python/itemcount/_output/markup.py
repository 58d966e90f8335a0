"""Rows of text as Markdown and as LaTeX, in which a user's text stays text."""

import re
from collections.abc import Sequence

_LATEX = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # At the start of a row these would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
} | {char: f"\\{char}" for char in "{}$&#_%"}


def markdown(rows: Sequence[Sequence[str]], is_text: Sequence[bool]) -> str:
    """The first row is the header. Columns of words are set left, and those of numbers right."""
    header, *body = ([markdown_text(text) for text in row] for row in rows)
    rule = [":--" if words else "--:" for words in is_text]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def latex(rows: Sequence[Sequence[str]], is_text: Sequence[bool]) -> str:
    def line(row: Sequence[str], as_words: Sequence[bool]) -> str:
        cells = zip(row, as_words, strict=True)
        return (
            " & ".join(_words(text) if words else _number(text) for text, words in cells) + r" \\"
        )

    header, *body = rows
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{''.join('l' if words else 'r' for words in is_text)}}}",
            r"\toprule",
            line(header, [True] * len(header)),
            r"\midrule",
            *(line(row, is_text) for row in body),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def _words(text: str) -> str:
    """Two hyphens would be set as one dash."""
    return re.sub("-(?=-)", "-{}", text.translate(str.maketrans(_LATEX)))


def _number(text: str) -> str:
    text = re.sub(r"e(-?)\+?0*(\d+)$", r" \\times 10^{\1\2}", text.replace(",", "{,}"))
    text = text.replace("inf", r"\infty")
    return f"${text}$" if text else ""
