"""The built-in patterns, in RE2's syntax. `checksums` has the tests that their names refer to."""

from typing import NamedTuple

# Digits, and the letters of the Latin, Greek and Cyrillic scripts. Other scripts may run on without a space.
_LETTER = r"0-9A-Za-z\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{36f}\x{386}-\x{52f}\x{1e00}-\x{1fff}"
_HOST = rf"[{_LETTER}][{_LETTER}-]*(?:\.[{_LETTER}][{_LETTER}-]*)+"
_URL_START = r"(?i:\b(?:https?|s?ftp|wss?)://|\bwww\.|\b(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|io)/)"
_URL_STEPS = (
    r"[/=][\x{530}-\x{1dff}\x{3041}-\x{d7ff}]+",  # A part of the path in another script.
    rf"[.:;!?*'^]*[{_LETTER}/=&#%+_~@$-]",  # The sentence's punctuation does not end a URL.
    r",(?:[a-z0-9-]|\w+[&=])",  # Before another capital, a comma ends a CSV cell.
    r"\([^\s()<>]*\)|\[[^\s\[\]<>]*\]|\{[^\s{}<>]*\}",
)
_DASH = r"[-\x{2010}-\x{2015}]"
_WRAP = r"-?[ \t]*\r?\n[ \t]*"
_GAP = rf"(?: ?{_DASH} ?|\.|  ?|{_WRAP})"  # Between the groups of a card or an IBAN.
_DIGIT = rf"(?:(?: ?(?:{_DASH}|/) ?|[ .])?\d)"  # One more digit of a phone number.
_COUNTRY = r"(?:\(\+ ?[1-9]\d{0,2}\)|(?:\+ ?|\b00)[1-9]\d{0,2})(?:[ .-]?\(\d{1,4}\))?"
_EXTENSION = r"(?: ?(?:x|ext\.? ?)\d{1,6})?\b"
_DATE = r"(?:19|20)\d\d[./-]\d\d[./-]\d\d|\d\d?[./ -]\d\d?[./ -](?:19|20)\d\d|\d\d/\d\d/\d\d"
_PHONES = (
    rf"{_COUNTRY}{_DIGIT}{{5,13}}",
    # With a trunk prefix. A date matches first and is excluded, so that no number starts within one.
    rf"\b(?:{_DATE})|\b0[1-9]{_DIGIT}{{7,10}}",
    rf"\(\d{{2,5}}\){_DIGIT}{{6,9}}",
    rf"(?:\b(?:00)?1[ .-])?(?:\(\d{{3}}\){_GAP}?|\b\d{{3}}{_GAP})\d{{3}}{_GAP}\d{{4}}|\b\d{{3}}-\d{{7}}",  # The USA.
    # A number goes on after a line end only if it is too short without that.
    rf"(?:(?:\+ ?|\b00)[1-9]{_DIGIT}{{0,8}}|\b0[1-9]{_DIGIT}{{2,6}}){_WRAP}\d{_DIGIT}{{1,10}}",
)
_NOT_PHONES = (
    rf"{_DATE}|\+? ?\d+\.\d{{5,}}|\+ ?\d+(?: \d{{3}})*\.\d\d|\+ \d+|(?s:.*\n.*\n.*)|0\d[./-]\d\d[./-]\d+\s*\n.*"
)
_HEX = "[0-9A-Fa-f]{1,4}"
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IPV6 = rf"\b(?:(?:{_HEX}:){{7}}{_HEX}\b|(?:{_HEX}:){{1,6}}(?::{_HEX}){{1,6}}\b|(?:{_HEX}:){{2,7}}:)"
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


def _card(sizes: tuple[int, ...], skipped: int = 0) -> str:
    groups = _GAP.join(rf"\d{{{size}}}" for size in sizes)
    return rf"((?:\b|_)(?:\d{{4}}{_GAP}){{{skipped}}})({groups})(\b|_)"


# Other numbers may touch a card's, and a match that fails its checksum has used up its digits. So each grouping, and
# each number of groups before the card, has an expression of its own.
_CARDS = (
    r"(\b|_)(\d{12,19})(\b|_)",
    *(_card((4, 4, 4, 4), skipped) for skipped in range(4)),
    *map(_card, ((4, 4, 4, 4, 3), (4, 4, 4, 3), (4, 6, 5), (4, 6, 4))),
)


class Pattern(NamedTuple):
    """A match of any of the `expressions` counts if it fits `required` and its `checksum`, and not `excluded`."""

    label: str  # What redaction calls it.
    expressions: tuple[str, ...]
    required: str | None = None
    excluded: str | None = None
    checksum: str | None = None
    has_context: bool = False  # Whether each expression is three groups, of which the second is the match.

    @property
    def is_checked(self) -> bool:
        return bool(self.required or self.excluded or self.checksum)


BUILTINS = {
    "email": Pattern(
        "EMAIL", (rf"[{_LETTER}_][{_LETTER}._%+'’-]*@{_HOST}",), excluded=r".*@(?:\d+(?:\.\d+){1,2}|\dx\.[a-z]+)"
    ),
    "url": Pattern("URL", (rf"{_URL_START}(?:{'|'.join(_URL_STEPS)})+",)),
    "phone": Pattern(
        "PHONE", tuple(f"(?:{each}){_EXTENSION}" for each in _PHONES), required=r"(?:\D*\d){8,}", excluded=_NOT_PHONES
    ),
    "iban": Pattern("IBAN", (rf"(?i)(\b|_|IBAN)({'|'.join(_IBANS)})(\b|_)",), checksum="mod97", has_context=True),
    # No issuer's numbers start as a timestamp does.
    "card": Pattern("CARD", _CARDS, required=r"(?s)(?:[3-6]|2[2-7]|1800|2131).*", checksum="luhn", has_context=True),
    "ip": Pattern(
        "IP",
        (r"(?:\b[vV])?\d+(?:\.\d+){3,}", _IPV6),
        required=rf"(?:{_OCTET}\.){{3}}{_OCTET}(?:\.\d{{2,5}})?|.*\d.*:.*",  # tcpdump writes the port as a fifth part.
        excluded=r"(?:[0-9A-Fa-f]{2}:){7}[0-9A-Fa-f]{2}",  # Part of a fingerprint.
    ),
}
