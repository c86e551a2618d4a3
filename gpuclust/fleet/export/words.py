"""Every word and code that the reader knows. They decide only what structure leaves open."""

from __future__ import annotations

import functools
import re
import unicodedata
from typing import NamedTuple

CONSUMPTION = "consumption"

# For each kind of channel: its codes, which must make up a whole cell, and words that may stand
# anywhere in a cell or a header. The first match counts, so "reactive import" is reactive.
CHANNELS = {
    "reactive": (
        r"[qk]\d|r[ie+-]|[3-8]\.(8|29)\.\d",
        "reactive reactiva reativa blindarbeit blindenergie apparent [km]?varh? [km]?vah",
    ),
    "generation": (
        r"gg|b\d?|ae|a-|rec|2\.(8|29)\.\d",
        "export(ed|s)? generation generated production produced solar pv inje[ck]\\w+ received "
        "feed ?in einspeisung erzeugung teruglevering generacion producao vertida",
    ),
    "controlled load": (r"cl\d?", "controlled"),
    CONSUMPTION: (
        r"gc|e\d?|ai|a\+|del|1\.(8|29)\.\d",
        "import(ed|s)? consumption consumed usage use demand load delivered consommation "
        "soutirage consumo verbrauch bezug verbruik afname levering forbruk forbrug",
    ),
}
ADDITIVE = re.compile(r"e\d")  # NEM12's import channels, which measure separate circuits


def _any_of(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(re.split(r' (?![?])', alternatives))})\b")


_CHANNELS = {kind: (re.compile(codes), _any_of(text)) for kind, (codes, text) in CHANNELS.items()}

METER = _any_of(
    "meter ?id meter nmi mpan mprn prm pdl cups ean pod esiid lclid zahler zahlpunkt compteur"
)
ID = _any_of(
    "(series|customer|household|site|user|account)?id identifiant identifier customer account "
    "household home house site client series serial building premises? consumer kunde"
)
CHANNEL = _any_of("channel register suffix direction flow obis kanal measurement")
VALUE = _any_of("values? readings? energy energie energia power valeur valor wert quantity volume")
NOT_USAGE = _any_of(
    "temp temperature humidity voltage volts? frequency costs? price tariff capacity latitude "
    "longitude postcode unnamed forecast"
)
# These say little beside other words, as in "Day Centre", which is a meter's name.
MINOR = _any_of(
    "current charge rate quality flag status duration lat lon zip code holiday weekday weekend dow "
    "quarter minute offset index label is of the"
)
FILLER = _any_of("active actual net gross electric(ity)? interval half per hh h in read")
SUMMARY = _any_of("(grand\\s|sub)?totals? sum summe gesamt mean average avg")
TALLY = _any_of("rows? records? count lines? min(imum)? max(imum)?")
TIME = _any_of(
    "date(time)? time(stamp)? ts tstp dt epoch utc step period interval slot day month year week "
    "hour datum zeit horodate fecha"
)
PERIOD = _any_of(
    "period periodo interval int slot hour hours hr hh he h sp p half halfhour hora heure stunde"
)
START, END = (
    _any_of("start from begin(ning)? debut von van"),
    _any_of("end(ing)? to until fin bis tot"),
)
BOOKKEEPING = _any_of(
    "creat\\w+ updat\\w+ modif\\w+ revis\\w+ insert\\w+ install\\w+ loaded received"
)
DATE_PARTS = {
    "year": _any_of("year yr annee jahr ano"),
    "month": _any_of("month mon mois monat mes"),
    "day": _any_of("day jour tag dia"),
}
MINUTE, OFFSET = _any_of("minutes? min"), _any_of("offset")

_MONTH_NAMES = (
    "january janvier januar januari enero janeiro gennaio janner",
    "february fevrier februar februari febrero fevereiro febbraio",
    "march mars marz maart marzo marco mrz mrt",
    "april avril abril aprile",
    "may mai mei mayo maio maggio maj",
    "june juin juni junio junho giugno",
    "july juillet juli julio julho luglio",
    "august aout augustus agosto",
    "september septembre septiembre setembro settembre",
    "october octobre oktober octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december decembre dezember diciembre dezembro dicembre",
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
WEEKDAY_NAMES = {name[:length] for name in WEEKDAYS for length in (3, 4, 5, None)}
# Only abbreviations with one meaning among meter exports. IST and CST have several.
ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "bst": 1, "west": 1, "cet": 1, "cest": 2}
ZONE_HOURS |= {"eet": 2, "eest": 3, "aest": 10, "aedt": 11, "est": -5, "edt": -4}
ZONE_HOURS |= {"mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
NULLS = (
    *("", "-", "--", "?", ".", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nd", "n/e"),
    *("null", "\\n", "none", "nil", "missing"),
)

_UNIT = re.compile(r"\b([kmg]?)(wh?)\b")


class Unit(NamedTuple):
    """Such as kWh: its spelling, whether it is a power, and its size in Wh or W."""

    name: str
    is_power: bool
    size: float

    @property
    def energy_name(self) -> str:
        """The spelling of its totals: kWh for kW, and for kWh too."""
        return f"{self.name}h" if self.is_power else self.name


@functools.lru_cache(1024)
def plain(text: str) -> str:
    """Return a header's words in lower case, without accents, and one space apart."""
    text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[a-z]+|\d+", text.lower()))


def says(pattern: re.Pattern[str], text: str) -> bool:
    """Say whether a header or cell has one of the pattern's words."""
    return pattern.search(plain(text)) is not None


def kind_in_words(text: str) -> str | None:
    """Return the kind of channel that a header or cell spells out."""
    return next((kind for kind, (_, names) in _CHANNELS.items() if says(names, text)), None)


def channel_kind(code: str) -> str | None:
    """Return the kind of channel for a cell of a channel column."""
    bare = re.sub(r"^\d-\d+:|\*255$", "", code.strip().lower())  # OBIS: 1-0:1.8.0*255
    by_code = (kind for kind, (codes, _) in _CHANNELS.items() if codes.fullmatch(bare))
    return next(by_code, None) or kind_in_words(code)


def unit_in(text: str) -> Unit | None:
    """Return the unit of energy or power that a header or cell names."""
    if not (match := _UNIT.search(plain(text))):
        return None
    prefix, base = match.groups()
    name = (prefix if prefix == "k" else prefix.upper()) + base.capitalize()
    return Unit(name, base == "w", 1000.0 ** " kmg".index(prefix or " "))


def is_unit(cell: str) -> bool:
    """Say whether a cell holds a unit and nothing else."""
    return re.fullmatch(r"[km]?(wh?|varh?|vah?)|gwh?", plain(cell)) is not None
