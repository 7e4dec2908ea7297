"""The built-in patterns, in RE2's syntax. `checksums` has the tests that their names refer to."""

from typing import NamedTuple

_LETTER = r"0-9A-Za-z\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{36f}\x{386}-\x{52f}"  # Latin, Greek and Cyrillic.
_HOST = rf"[{_LETTER}][{_LETTER}-]*(?:\.[{_LETTER}][{_LETTER}-]*)+"
_URL_END = rf"[{_LETTER}/=&#%+_~@$-]"
# A comma before a capital ends a CSV cell, and a bracket belongs to the URL only if it is closed.
_URL_REST = rf"(?:[.:;!?*']*{_URL_END}|,[a-z0-9-]|\([^\s()<>]*\)|\[[^\s\[\]<>]*\])"
_GAP = r"(?:[ -]|\r?\n)"
_EXTENSION = r"(?: ?(?:x|ext\.? ?)\d{1,6})?\b"
_DATE = r"(?:19|20)\d\d[./-]\d\d[./-]\d\d|\d\d?[./ -]\d\d?[./ -](?:19|20)\d\d|\d\d/\d\d/\d\d"
_DECIMAL = r"\+?\d+\.\d{5,}|\+\d+(?: \d{3})*\.\d\d"
_HEX, _OCTET = "[0-9A-Fa-f]{1,4}", r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IBAN_COUNTRIES = {  # By the length of their IBANs.
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBANS = (rf"(?:{c.replace(' ', '|')}) ?\d\d(?:{_GAP}?[A-Z0-9]){{{size - 4}}}" for size, c in _IBAN_COUNTRIES.items())
# A group may be followed by another number, such as the expiry date. So each grouping is an expression of its own.
_CARD_GROUPS = ((4, 4, 4, 4), (4, 4, 4, 4, 3), (4, 4, 4, 3), (4, 6, 5), (4, 6, 4))


class Pattern(NamedTuple):
    """A match of any of the `expressions` counts if it matches `required` in full, does not `excluded`, and passes."""

    label: str  # What redaction calls it.
    expressions: tuple[str, ...]
    required: str | None = None
    excluded: str | None = None
    checksum: str | None = None


BUILTINS = {
    "email": Pattern("EMAIL", (rf"[{_LETTER}_][{_LETTER}._%+'-]*@{_HOST}",), excluded=r".*\.(?:\d+|png|jpe?g|svg)"),
    "url": Pattern(
        "URL",
        (rf"(?i:\b(?:https?|s?ftp|wss?)://|\bwww\.|\b(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|io)/){_URL_REST}+",),
    ),
    "phone": Pattern(
        "PHONE",
        (
            rf"(?:\B\+|\b00)[1-9]\d{{0,2}}(?:[ .-]?\(\d{{1,4}}\))?(?:[ ./-]?\d){{5,13}}{_EXTENSION}",  # International.
            rf"(?:\b(?:00)?1[ .-])?(?:\(\d{{3}}\)[ -]?|\b\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}{_EXTENSION}",  # The USA.
            # With a trunk prefix. A date matches first and is excluded, so that no number starts within one.
            rf"\b(?:{_DATE})\b|\b0[1-9](?:[ ./-]?\d){{7,10}}{_EXTENSION}",
            rf"\(\d{{2,5}}\) ?\d(?:[ .-]?\d){{5,8}}{_EXTENSION}",
        ),
        required=r"(?:\D*\d){8,}",
        excluded=f"{_DATE}|{_DECIMAL}",
    ),
    "iban": Pattern("IBAN", (rf"(?i)\b(?:{'|'.join(_IBANS)})\b",), checksum="mod97"),
    "card": Pattern(
        "CARD",
        (r"\b\d{12,19}\b", *(r"\b" + _GAP.join(rf"\d{{{size}}}" for size in sizes) + r"\b" for sizes in _CARD_GROUPS)),
        required=r"(?s)(?:[3-6]|2[2-7]|1800|2131).*",  # No issuer's numbers start as a timestamp does.
        checksum="luhn",
    ),
    "ip": Pattern(
        "IP",
        (
            r"[vV]?\d+(?:\.\d+){3,}",
            rf"\b(?:(?:{_HEX}:){{7}}{_HEX}\b|(?:{_HEX}:){{1,6}}(?::{_HEX}){{1,6}}\b|(?:{_HEX}:){{2,7}}:)",
        ),
        required=rf"(?:{_OCTET}\.){{3}}{_OCTET}|.*\d.*:.*",
        excluded=r"(?:[0-9A-Fa-f]{2}:){7}[0-9A-Fa-f]{2}",  # Part of a fingerprint.
    ),
}
