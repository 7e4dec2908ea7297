"""Generates model-labelled sentences from the templates in `texts/`, with values from Faker.

A file has sections, each headed `== name`. The types of the section `shared` serve all that follow it. In a section:

    type | wording | wording = value; value    A type, other names for it, and its values. `type/form` has other values.
    > Call {person} [now|at {time}].           A template. Braces are an entity, and brackets choose one alternative.
    : person, location=city+country            A label set, which may merge types. Without one, all types are labelled.

Values may hold entities too, and the outermost one in a label set is the one that counts. `@name` is a value from
`Values` or Faker. After `%`, each `#` is a digit, `?` a capital and `^` a small letter. In `the_Red Cross`, the article
stays outside the entity. The signs `¦⟨⟩♯` stand for `|{}#`.
"""

import dataclasses
import datetime
import random
import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import faker

import tfner

TEXTS = Path(__file__).with_name("texts")
_LOCALES = re.findall(
    r"\w+",
    """en_US en_US en_US en_GB en_GB en_IN en_IE en_NZ en_CA en_AU de_DE de_AT fr_FR es_ES es_MX it_IT pt_BR nl_NL
    pl_PL cs_CZ sv_SE no_NO da_DK fi_FI hu_HU ro_RO tr_TR id_ID hr_HR sw yo_NG zu_ZA""",
)
_CHOICE = re.compile(r"\[([^][]*\|[^][]*)\]")
_ENTITY = re.compile(r"\{([^{}]+)\}")
_CODE_MARK = re.compile(r"%(?=\S)")
_VALUE = re.compile(rf"@([A-Za-z][a-z_0-9]*)|{_CODE_MARK.pattern}[^@]*")
_SIGNS = str.maketrans("¦⟨⟩♯", "|{}#")
_ALPHABETS = {"#": string.digits, "?": string.ascii_uppercase, "^": string.ascii_lowercase}
_DATES = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%-d %B %Y",
    "%B %-d, %Y",
    "%d.%m.%Y",
    "%-d %b %Y",
    "%b %-d %Y",
    "%d-%b-%y",
]
_ROMANISED = ("zh_CN", "ja_JP")
NATIONALITIES = re.findall(
    r"\w+",
    """African Albanian American Arab Argentine Armenian Asian Australian Austrian Bangladeshi Belgian Bosnian
    Brazilian British Bulgarian Canadian Chilean Chinese Colombian Croatian Cuban Czech Danish Dutch
    Egyptian English Estonian Ethiopian European Filipino Finnish French Georgian German Greek Hungarian
    Icelandic Indian Indonesian Iranian Iraqi Irish Israeli Italian Jamaican Japanese Kenyan Korean Kurdish
    Latvian Lebanese Lithuanian Malaysian Mexican Moroccan Nigerian Norwegian Ottoman Pakistani Palestinian
    Persian Peruvian Polish Portuguese Roman Romanian Russian Saudi Scottish Serbian Slovak Soviet Spanish
    Swedish Swiss Syrian Taiwanese Thai Turkish Ukrainian Venezuelan Vietnamese Welsh Yugoslav""",
)

Spans = list[tuple[int, int, str]]


@dataclasses.dataclass
class Section:
    name: str
    values: dict[str, list[str]]
    wordings: dict[str, list[str]]
    templates: list[str] = dataclasses.field(default_factory=list)
    label_sets: list[dict[str, str]] = dataclasses.field(default_factory=list)  # Each maps a type to its label.


class Values:
    """Draws values from several locales. Its own methods add to Faker's."""

    def __init__(self, draws: random.Random, locales: Sequence[str] = _LOCALES) -> None:
        self._draws = draws
        self._locales = locales
        self._fakers = {name: faker.Faker(name) for name in sorted({*locales, *_ROMANISED, "en_US"})}
        for one in self._fakers.values():
            one.seed_instance(draws.getrandbits(32))
        self._english = self._fakers["en_US"]

    def draw(self, name: str) -> str:
        if hasattr(self, name):
            return getattr(self, name)()
        is_english = self._locales is _LOCALES and name in ("country", "job", "color_name", "word")
        local = self._english if is_english else self._fakers[self._draws.choice(self._locales)]
        if name in ("first_name", "last_name") and self._locales is _LOCALES and self._draws.random() < 0.08:
            return getattr(self._fakers[self._draws.choice(_ROMANISED)], name.replace("_", "_romanized_"))()
        return " ".join(str(getattr(local if hasattr(local, name) else self._english, name)()).split())

    def name(self) -> str:
        return f"{self.draw('first_name')} {self.draw('last_name')}"

    def dotted_name(self) -> str:
        first = self._english.first_name()
        last = self.draw("last_name").replace(" ", "")
        name = self._draws.choice((first, first[0])) + self._draws.choice((".", "_", "")) + last
        return unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()

    def real_city(self) -> str:
        return self._english.location_on_land()[2]

    def nationality(self) -> str:
        return self._draws.choice(NATIONALITIES)

    def Word(self) -> str:
        return self._english.word(self._draws.choice(("noun", "adjective"))).capitalize()

    def title(self) -> str:
        form = self._draws.choice(("The {} {}", "{} of {}", "{} {}", "A {} in the {}", "{}", "My {} {}"))
        return form.format(self.Word(), self.Word())

    def brand(self) -> str:
        ending = self._draws.choice(("ex", "ora", "tec", "ify", "ion", "line", "works", "a", "io"))
        return self._draws.choice((self.Word(), self._english.last_name()))[:5] + ending

    def birth_date(self) -> str:
        return self._day().strftime(self._draws.choice(_DATES))

    def any_date(self) -> str:
        return self._day().strftime(self._draws.choice((*_DATES, "%B %Y", "%-d %B", "%b %-d", "%a, %-d %b %Y", "%A")))

    def any_time(self) -> str:
        return self._day().strftime(self._draws.choice(("%H:%M", "%H:%M:%S", "%-I:%M %p", "%-I%P")))

    def money(self) -> str:
        amount = 10 ** self._draws.uniform(0.5, 5)
        number = self._draws.choice((f"{amount:,.2f}", f"{amount:,.0f}", f"{amount:.0f}"))
        return self._draws.choice(("${}", "€{}", "£{}", "{} euros", "USD {}", "{} EUR", "{} dollars")).format(number)

    def spaced_iban(self) -> str:
        return " ".join(re.findall(".{1,4}", self.draw("iban")))

    def web_address(self) -> str:
        query = self._draws.choice(("", "", f"?{self._english.word()}={self._draws.randrange(999)}", ".html"))
        return f"{self._english.url()}{self._english.uri_path()}{query}"

    def _day(self) -> datetime.datetime:
        return datetime.datetime(1950, 1, 1) + datetime.timedelta(seconds=self._draws.randrange(25 * 10**8))


def read_sections(path: Path) -> list[Section]:
    sections = []
    shared = Section("", {}, {})
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("== "):
            sections.append(Section(line[3:], dict(shared.values), dict(shared.wordings)))
            shared = sections[-1] if line == "== shared" else shared
        elif line.startswith("> "):
            sections[-1].templates.append(line[2:])
        elif line.startswith(": "):
            entries = (entry.split("=") for entry in line[2:].split(", "))
            sections[-1].label_sets.append({name: entry[0] for entry in entries for name in entry[-1].split("+")})
        elif line and not line.startswith("#"):
            names, values = line.split(" = ", 1)
            name, *wordings = names.split(" | ")
            sections[-1].values[name] = values.split("; ")
            sections[-1].wordings[name] = wordings
    return [section for section in sections if section.templates]


def generate(section: Section, labels: dict[str, str], values: Values, draws: random.Random) -> Iterator[tfner.Record]:
    """Yields sentences without end. `labels` is one of the section's label sets, or empty for all of its types."""
    while True:
        text, spans = _fill(draws.choice(section.templates), section, values, draws)
        entities: list[tfner.Entity] = []
        for start, end, name in spans:
            if (name in labels or not labels) and start < end and (not entities or entities[-1].end <= start):
                entities.append(tfner.Entity(start, end, text[start:end], labels.get(name, name)))
        yield tfner.Record(text, tuple(entities))


def _fill(template: str, section: Section, values: Values, draws: random.Random) -> tuple[str, Spans]:
    """Returns a template's text and its spans, of which an outer one comes before those inside it."""

    def value_of(match: re.Match) -> str:
        code = _CODE_MARK.sub("", match[0])
        return values.draw(match[1]) if match[1] else "".join(draws.choice(_ALPHABETS.get(sign, sign)) for sign in code)

    while _CHOICE.search(template):
        template = _CHOICE.sub(lambda match: draws.choice(match[1].split("|")), template)
    text = ""
    spans = []
    for index, part in enumerate(_ENTITY.split(template)):
        if index % 2 == 0:
            text += _VALUE.sub(value_of, part).translate(_SIGNS)
            continue
        article, value = re.fullmatch(r"(?:(a|the)_)?(.*)", draws.choice(section.values[part])).groups()
        text += f"{article} " if article and not text.lower().endswith(("the ", " a ")) else ""
        value, inner = _fill(value, section, values, draws)
        outer = (0, len(value), part.partition("/")[0])
        spans += [(len(text) + start, len(text) + end, name) for start, end, name in (outer, *inner)]
        text += value
    return text, spans
