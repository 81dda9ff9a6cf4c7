"""Units: their names in six languages from Babel, and their sizes from Pint. Both load at first use."""

import re
from functools import cache
from typing import Any

from pinose.models.text.exact.vocabulary import LANGUAGES

_MEASURES = {
    "duration": "millisecond second minute hour day week month year decade",
    "length": "millimeter centimeter meter kilometer inch foot yard mile",
    "mass": "microgram milligram gram kilogram tonne ounce pound",
    "volume": "milliliter centiliter deciliter liter cubic-meter teaspoon tablespoon fluid-ounce cup pint gallon",
    "area": "square-meter square-kilometer square-foot square-mile hectare acre",
    "speed": "kilometer-per-hour mile-per-hour meter-per-second",
    "digital": "byte kilobyte megabyte gigabyte terabyte megabit gigabit",
    "energy": "kilocalorie kilojoule kilowatt-hour",
    "power": "watt kilowatt megawatt",
    "temperature": "celsius fahrenheit",
}
_EVERYDAY_NAMES = {
    "money-whole": "$ € £ ¥ ₹ usd eur gbp chf brl cad aud jpy inr mxn dollar dollars euro euros dólar dólares dollari"
    " franken francs reais pesos yen rupees",
    "money-cent": "¢ p ct cent cents pence centimes céntimos centesimi centavos cêntimos",
    "percent-percent": "% percent pct per_cent prozent pour_cent por_ciento per_cento por_cento percentage",
    "duration-second": "s secs",
    "duration-minute": "mins",
    "duration-hour": "h hrs std",
    "duration-day": "d night nights nacht nächte nächten tagen nuit nuits noche noches notte notti noite noites"
    " werktage"
    " werktagen",
    "duration-week": "wk",
    "duration-month": "mo monaten",
    "duration-year": "jahren année années",
    "duration-fortnight": "fortnight quinzaine quincena quinzena",
    "length-meter": "metre metres metern",
    "length-kilometer": "kilometre kilometres kilometern",
    "length-centimeter": "centimetre centimetres",
    "length-millimeter": "millimetre millimetres",
    "mass-kilogram": "kilo kilos chilo chili quilo quilos",
    "mass-microgram": "mcg µg",
    "mass-pound": "lbs",
    "mass-tonne": "ton tons tonnellata tonnellate tonelada toneladas",
    "volume-liter": "litre litres litern",
    "volume-milliliter": "millilitre millilitres",
    "area-square-meter": "m2 sqm qm square_metres",
    "energy-kilocalorie": "calories kalorien calorías calorie calorias",
    "digital-megabyte": "mb",
    "digital-gigabyte": "gb",
    "digital-megabit": "mbps mbit",
    "digital-gigabit": "gbps gbit",
    "temperature-celsius": "°_c celsius",
    "temperature-fahrenheit": "°_f fahrenheit",
}
_PINT_NAMES = {"fluid-ounce": "fluid_ounce", "celsius": "degC", "fahrenheit": "degF", "decade": "ten_years"}
_OTHER_WORDS_IN_ENGLISH = ("an", "ore", "pie", "pies", "once", "tag", "chili")
_TOKEN = re.compile(r"[\s-]?(?:[$€£¥₹¢%]|°?[^\W\d_]+[2²³]?(?:/[hs]\b)?|°)")


@cache
def _names() -> dict[str, str]:
    from babel.units import format_unit

    names: dict[str, str] = {}
    spellings = [("en", "short"), *((language, "long") for language in LANGUAGES)]
    for unit in (f"{kind}-{name}" for kind, measures in _MEASURES.items() for name in measures.split()):
        for language, length in spellings:
            for count in (1, 2):
                written = format_unit(count, unit, length, locale=language)  # type: ignore[arg-type]
                names.setdefault(" ".join(written[1:].lower().split()), unit)
    names |= {name.replace("_", " "): unit for unit, more in _EVERYDAY_NAMES.items() for name in more.split()}
    return {name: unit for name, unit in names.items() if name not in ("in", "c", "t", "dec")}


def unit_at(text: str, position: int, language: str) -> tuple[str, int]:
    """The unit with the longest name that starts there, or "", and where it ends."""
    found, end = ("", position), position
    for _ in range(3):
        token = _TOKEN.match(text, end)
        if not token or (len(token[0]) < 3 and text.startswith(("'", "\u2019"), token.end())):
            break
        end = token.end()
        name = " ".join(text[position:end].lower().lstrip("-").split())
        if name in _names() and not (language == "en" and name in _OTHER_WORDS_IN_ENGLISH):
            found = _names()[name], end
    return found


def unit_of_heading(heading: str) -> str:
    """The unit that a key or a column's heading gives its values: `stay_nights`, "Weight (kg)"."""
    plain = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", heading).lower()
    measured = re.split(r"(?:^|[\W_])(?:per|pro|par|por|al|a)[\W_]|/", plain)[0]
    if degrees := re.search(r"[_°]([cf])\b", measured):
        return _names()[f"°{degrees[1]}"]
    # "min_stay" is no number of minutes, "p50" none of pence, and "year" none of years.
    names = re.findall(r"[$€£%]|(?<![^\W_])(?!min[\W_]|(?:year|month|day|week|hour)\b)[^\W\d_]+(?![^\W_])", measured)
    units = [_names()[name] for name in names if name in _names() and name not in _OTHER_WORDS_IN_ENGLISH]
    units = [unit for unit in units if len(measured) > 1 or unit.startswith(("money", "percent"))]
    return next((unit for unit in units if unit.startswith("money")), units[-1] if units else "")


def convert(value: float, unit: str, to: str) -> float:
    """Between units of one kind. What has no unit is taken to be in the other's."""
    if unit == to or not unit or not to:
        return value
    factor, offset = _conversion(unit, to)
    return value * factor + offset


@cache
def _conversion(unit: str, to: str) -> tuple[float, float]:
    if unit.startswith("money"):
        return (0.01 if unit == "money-cent" else 100), 0
    source, target = (
        _PINT_NAMES.get(name, name.replace("-", " ")) for name in (unit.partition("-")[2], to.partition("-")[2])
    )
    zero, one = (float(_registry().Quantity(value, source).to(target).magnitude) for value in (0, 1))
    return one - zero, zero


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    registry: Any = UnitRegistry()
    registry.define("ten_years = 10 * year")
    return registry
