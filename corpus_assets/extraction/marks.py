"""The marks of light Markdown that every kind of document gets alike."""

import re

_ROMAN_DIGITS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN_DIGITS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_NEEDS_NO_MARK = re.compile(r"(\[[^\[\]]+\])+|[®™©℠]")  # a footnote's label, or a sign that is always raised


def fenced(code: str, language: str = "") -> str:
    """Return `code` between fences that are longer than any within it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def marked_script(mark: str, script: str, next_character: str) -> str:
    """Put `^` or `_` before raised or lowered text, and brackets where its end would not show: `H_2O`, but `x_(i)y`."""
    if mark == "^" and _NEEDS_NO_MARK.fullmatch(script):
        return script
    if script.lstrip("+-−").isdigit():
        ends_plainly = not next_character.isdigit()
    else:
        ends_plainly = (len(script) == 1 or script.isalnum()) and not next_character.isalnum()
    return mark + (script if ends_plainly else f"({script})")


def escaped_for_tex(symbols: str) -> str:
    return re.sub(r"[{}%#&$_]", r"\\\g<0>", symbols)


def tex_on_one_line(tex: str) -> str:
    """Cut the comments, which only a line end closes. A percent sign after a number is taken as meant."""
    return re.sub(r"(?<![\\\d])%.*\n|(?<=\d)%\n", "", tex).strip()


def roman_numeral(number: int) -> str:
    """Spell a number from 1 to 3999, in lower case."""
    numeral = ""
    for digit, value in _ROMAN_DIGITS.items():
        count, number = divmod(number, value)
        numeral += digit * count
    return numeral
