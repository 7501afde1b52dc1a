"""Lists the functions that a `where` may call: those whose result depends only on their arguments.

This is a list of what is admitted, so that a function that a later polars adds is refused until it has been checked.
"""

import re

_PURE = {
    "numbers": """abs cbrt ceil ceiling div erf erfc exp floor ln log log10 log1p log2 mod pi pow power round sign sqrt
        trunc truncate""",
    "angles": "acos acosd asin asind atan atan2 atan2d atand cos cosd cot cotd degrees radians sin sind tan tand",
    "bits": "bit_and bit_count bit_not bit_or bit_xor bitand bitcount bitnot bitor bitxor xor",
    "text": """bit_length char_length character_length chr concat concat_ws ends_with initcap left length lower lpad
        ltrim normalize octet_length overlay position regexp_extract regexp_like regexp_matches regexp_replace
        regexp_substr repeat replace reverse right rpad rtrim split_part starts_with string_to_array strpos substr
        substring trim upper""",
    "dates": """date date_diff date_part date_trunc datediff datetime day dayofmonth dayofweek dayofyear extract hour
        make_date minute month quarter second strftime strptime time timestamp to_char to_date to_timestamp
        try_strptime week year""",
    "choices": "coalesce greatest if ifnull least nullif",
    "lists": """array_contains array_dot_product array_get array_inner_product array_length array_lower array_mean
        array_reverse array_sum array_to_string array_unique array_upper cardinality""",
    "types": "cast char character dec decimal float numeric safe_cast try_cast varchar varying",
    "sampling": "hash",
}
FUNCTIONS = frozenset(" ".join(_PURE.values()).split())
_KEYWORD = re.compile(  # the words of SQL that may stand before a parenthesis
    r"all|and|any|between|both|case|else|for|from|i?like|in|interval|leading|not|or|placing|regexp|rlike|some|then"
    r"|trailing|when"
)
_CLOCK = re.compile(r"current_\w+|localtime\w*|now|today|sysdate|getdate")  # some need no parentheses
_CHANCE = re.compile(r"rand\w*|\w*uuid\w*")


def require_pure(word: str, is_called: bool) -> None:
    """Raise ValueError if this word, which is not a column's name, calls a function that is not admitted."""
    name = word.lower()
    if _CLOCK.fullmatch(name):
        raise ValueError(f"{name} differs from build to build; write the value itself, such as DATE '2025-01-31'")
    if not is_called or name in FUNCTIONS or _KEYWORD.fullmatch(name):
        return
    if _CHANCE.fullmatch(name):
        raise ValueError(f"{name}() differs from build to build; to keep a fixed half, write hash(text) < 0.5")
    raise ValueError(
        f"{name[:40]}() is not among the functions that depend on the document alone; use one of "
        + ", ".join(sorted(FUNCTIONS))
    )
