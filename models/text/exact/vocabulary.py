"""Words that the checks rest on, in English, German, French, Spanish, Italian and Portuguese."""

import re
from functools import lru_cache

from pinose.models.text.words import FILLER, stem, word_set, words

_COMMON_WORDS = {
    "en": "the and is are of to for with you your it that on at was be will would from by has have per a as in i do no"
    " my we how what can an this or if not up but they there",
    "de": "der die das und ist sind für mit sie ein eine einen im am um bis von zu den dem bei auf pro uhr in haben"
    " du ich",
    "fr": "le la les et est sont de des du pour avec vous un une à au aux en par dans votre il que sur je ce",
    "es": "el la los las y es son de del para con un una al en por que tu su se a más hasta cuesta no",
    "it": "il lo la le gli i e è sono di del della per con un una al alle in che da dal si a più costa non",
    "pt": "o a os as e é são de do da dos das para com um uma ao às em no na por que se mais até custa não você",
}
_SMALL_NUMBERS = {
    "en": "one two three four five six seven eight nine ten twelve",
    "de": "zwei drei vier fünf sechs sieben acht neun zehn zwölf",
    "fr": "deux trois quatre cinq six huit dix douze quinze",
    "es": "dos tres cuatro cinco seis siete ocho nueve diez doce",
    "it": "tre quattro cinque sette otto nove dieci dodici",
    "pt": "dois duas três quatro cinco seis sete oito nove dez doze",
}
_TELLING_WORDS = {
    language: word_set(f"{words} {_SMALL_NUMBERS[language]}") for language, words in _COMMON_WORDS.items()
}
LANGUAGES = tuple(_COMMON_WORDS)
_FILLER = FILLER.union(
    *map(word_set, _COMMON_WORDS.values()), word_set("each every all d ll m re t ve l true false null")
)


def any_of(phrases: str) -> str:
    """A pattern for any of these whole words. In one, "_" is a space and "*" any ending."""
    return r"(?<![^\W\d])(?:" + "|".join(phrases.split()).replace("_", r"\s").replace("*", r"\w*") + r")(?![^\W\d])"


def cue(phrases: str) -> re.Pattern[str]:
    return re.compile(any_of(phrases), re.IGNORECASE)


def language_of(text: str, default: str = "en") -> str:
    """By its small words, which is enough to tell Spanish "once" and Italian "due" from English."""
    found = re.findall(r"[^\W\d_]+", text[:3000].lower())
    votes = {language: sum(word in small for word in found) for language, small in _TELLING_WORDS.items()}
    return max(votes, key=lambda language: votes[language] + 0.9 * (language == default))


@lru_cache(maxsize=4096)
def root(word: str) -> str:
    """What a word's forms share, or nothing for filler."""
    plain = "".join(words(word))
    return "" if word.lower() in _FILLER or plain in _FILLER else stem(plain)[:6]


def content(text: str) -> list[str]:
    """The words that are not filler, with names such as `unitPrice` taken apart."""
    return [word for word in re.findall(r"[^\W_]{1,40}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)) if root(word)]


def stems(text: str) -> frozenset[str]:
    return frozenset(map(root, content(text)))


TIMES = stems("times mal fois veces volte vezes")
HEDGES = {
    "about": "about around roughly approx* some circa ca etwa rund ungefähr environ près_de aproximadamente unos unas"
    " alrededor_de cerca_de intorno_a* close_to",
    "over": "over above more_than at_least exceed* über mehr_als gut plus_de más_de oltre più_di mais_de",
    "under": "under below less_than fewer_than nearly almost unter weniger_als fast knapp presque moins_de casi"
    " menos_de quasi meno_di quase",
}
SCALES = {
    1e3: "thousands? tausend tsd mille milliers mil miles(?=_de) mila migliaia milhares",
    1e6: "millions? millionen mio mn mln millón millones milion[ei] milhão milhões",
    1e9: "billions? bn milliarden? mrd milliards? mil_millones miliard[oi] mld bilhão bilhões mil_milhões",
    1e12: "trillions? billionen trilhão trilhões",
}
_TOTALS = (
    "total* together combined sums? suman? altogether in_all adds?_up comes?_to between_them zusammen insgesamt"
    " gesamt* ensemble"
    " cumul* junt[oa]s insieme complessiv* in_tutto somm* soma* totais"
)
TOTALLING = cue(_TOTALS)
ADDING = cue(
    f"{_TOTALS} both plus includ* with overall add* across mit inklusive beide* avec compris con ambos entramb* com"
)
COMPARING = cue(
    r"than(?!_[$€£]?\d|_(?:one|two|three|four|five|six|ten|half)) difference ahead behind gap margin apart"
    " sav(?:e|es|ed|ing|ings) cheaper rose fell grew increas* decreas*"
    " dropp?* clear lead* beat* short(?:er|fall) quicker faster slower longer differenz unterschied teurer günstiger"
    " billiger spar* stieg* sank* différence écart économ* augment*"
    " baiss* diferencia ahorr* aument* differenza risparm* diferença poup* economi* mehr_als weniger de_plus de_moins"
    " más_que menos in_più in_meno a_mais"
)
LEAVING = cue("left leaves? remain* übrig bleib* verbleib* rest[aoe]* queda* riman* sobra*")
TAKING = cue(
    "more less fewer free spare left leav* remain* rest still short off after discount* up down by over under extra"
    " net refund*"
    " mehr übrig bleib* verbleib* noch rabatt* reste* remise réduction más queda* falta* descuento più meno rest[aoe]*"
    " riman* sconto mais sobra* desconto"
)
DISCOUNT = cue(
    "off discount* voucher coupon credit* refund* deduct* rabatt* gutschein* remise* réduction descuento* sconto"
    " desconto*"
)
EARLIER = cue(
    "before prior earl* ahead advance notice ago behind vor* früher avant antes antelación prima anticipo antecedência"
)
AVERAGING = cue("averag* mean durchschnitt* schnitt moyenne? promedio medi[ao] médi[ao]")
PERIODS = {
    "year": cue("year* annu* jahr* jährlich* ans? année* años? anual* ann[oi] anos?"),
    "quarter": cue("quarter(?:ly)? quartal* trimestr*"),
    "month": cue("month* mo monat* mois mensu* mes meses mes[ei] mensil* mês mensa[il]*"),
    "week": cue("week* woche* wöchentlich* semaine* hebdo* semana* settiman*"),
    "day": cue("days? daily tage?s? täglich* jours? quotidien* d[ií]as? di[aá]ri* giorn*"),
    "second": cue("seconds? sekunden? secondes? segundos? second[io]"),
    "minute": cue("minut*"),
    "hour": cue("hour* stunden? heures? horas? or[ae]"),
}
RELATIVE_DAYS = {
    -2: "day_before_yesterday vorgestern avant-hier anteayer altro_?ieri anteontem",
    2: "day_after_tomorrow übermorgen après-demain pasado_mañana dopodomani depois_de_amanhã",
    -1: "yesterday last_night gestern hier ayer anoche ieri ontem",
    1: "tomorrow (?<!guten_)(?<!heute_)(?<!am_)morgen demain (?<!la_)(?<!esta_)mañana domani amanhã",
}
