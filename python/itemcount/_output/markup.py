"""Tables as Markdown and as LaTeX. A user's text is escaped, so it is never read as markup."""

import re
from collections.abc import Sequence

from .._base.checks import show
from .._base.errors import InputError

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


def markdown(rows: Sequence[Sequence[str]], is_text: Sequence[bool], caption: str | None) -> str:
    """The first row is the header. Text is aligned to the left, and numbers to the right."""
    header, *body = ([markdown_text(text) for text in row] for row in rows)
    rule = [":--" if words else "--:" for words in is_text]
    above = f"Table: {markdown_text(caption)}\n\n" if caption else ""
    return above + "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def latex(
    rows: Sequence[Sequence[str]], is_text: Sequence[bool], caption: str | None, label: str | None
) -> str:
    def line(row: Sequence[str], as_words: Sequence[bool]) -> str:
        cells = zip(row, as_words, strict=True)
        return (
            " & ".join(_words(text) if words else _number(text) for text, words in cells) + r" \\"
        )

    header, *body = rows
    lines = [
        rf"\begin{{tabular}}{{{''.join('l' if words else 'r' for words in is_text)}}}",
        r"\toprule",
        line(header, [True] * len(header)),
        r"\midrule",
        *(line(row, is_text) for row in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if label and not re.fullmatch(r"[\w:./+ -]+", label):
        raise InputError(f"label may hold only letters, digits and :._/+-, not {show(label)}")
    if caption or label:
        above = [r"\begin{table}", r"\centering", rf"\caption{{{_words(caption or '')}}}"]
        lines = [*above, *[rf"\label{{{label}}}"] * bool(label), *lines, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _words(text: str) -> str:
    """Escapes text for LaTeX, and keeps two hyphens from being typeset as one dash."""
    return re.sub("-(?=-)", "-{}", text.translate(str.maketrans(_LATEX)))


def _number(text: str) -> str:
    """A column of numbers may also hold an interval, or a word such as a model's name."""
    if not re.fullmatch(r"([-+<(),.\de]|inf| to )*", text):
        return _words(text)
    if " to " in text:
        return " to ".join(map(_number, text.split(" to ")))
    text = re.sub(r"e(-?)\+?0*(\d+)$", r" \\times 10^{\1\2}", text.replace(",", "{,}"))
    text = text.replace("inf", r"\infty")
    return f"${text}$" if text else ""
