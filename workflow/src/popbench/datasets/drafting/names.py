"""What a column's name suggests, in the languages and abbreviations that surveys use."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from popbench.io.text import fold


@cache
def words_of(name: str) -> str:
    """'ÂgeInYears' as 'age_in_years'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", fold(spaced)))
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", bare)).strip("_")


@dataclass(frozen=True)
class Kind:
    """`name in kind` holds if the pattern matches the whole name."""

    pattern: str

    def __contains__(self, name: str) -> bool:
        return re.fullmatch(self.pattern, words_of(name)) is not None


def _word(choices: str) -> str:
    """One of these as a word of the name, perhaps numbered."""
    return rf"(.*_)?({choices})\d*(_.*)?"


_WT = "weight|wgt|wght|wt"
_PERSONS = "per|pers|person|p|ind|indiv|individual|resp"
_HOMES = "hh|h|hhld|house|household|housing|hog|hogar|dom|fam|family|dwelling|menage|haushalt"
_ID = "id|ident|identifier|uuid|guid|key|no|nr|num|number|code|serial"

REPLICATE_WEIGHT = Kind(rf"p?wgtp\d+|.*rep(l|licate)?_?({_WT}).*|({_WT})_?rep.*|bsw\d+")
HOUSEHOLD_WEIGHT = Kind(rf"wgtp|({_HOMES})_?({_WT})s?|({_WT})_?({_HOMES})|hv005|db090|hhrf")
# Names that mean nothing but a survey weight.
SURVEY_WEIGHT = Kind(
    rf"pwgtp|({_PERSONS}|final|fnl|fin|sample|sampling|samp|survey|svy|design|d|an|psp|asec|llcp"
    rf"|marsup|base|raked|post|calibrated|cross|xs)_?({_WT})s?\d*"
    rf"|({_WT})_?({_PERSONS}|final|finl|fa|ss|ssall|ssnr|ssps|ssnrps|(int|mec)(\dyr|prp))"
    r"|ponder(a|ador|acion|ation|azione|acao)?|fexp?(_.*)?|fac(tor)?_?(de_)?exp(ansion|ansao)?"
    r"|(expansion|grossing|raising|weighting)_?(factor)?|hochrechnungs_?faktor|phrf|weegfactor"
    r"|gewichtung(sfaktor)?|peso_(amostral|muestral|campionario)|poids_?(de_)?sondage"
    r"|v005|rb050|pb040|权重|權重|ウェイト|가중치"
)
WEIGHT_IN_MILLIONTHS = Kind("([hm]?v|d|hiv)0?05|hv028")  # in the Demographic and Health Surveys
# Names that may also mean a body's weight, or some other factor.
PLAIN_WEIGHT = Kind(f"({_WT}|peso|poids|gewicht|vikt|vekt|waga|paino|вес)s?_?\\d*")
PERHAPS_WEIGHT = Kind(
    _word(
        "weights?|peso|pes|poids|gewicht|vikt|vekt|vaegt|waga|paino|suly|вес|factor|fac|fator"
        "|faktor|expr|mult|multiplier|pond[a-z]*|coefin|w|wt[a-z0-9]*|[a-z0-9]*(wgt|wght|wt)"
    )
    + "|[a-z]*weights?"
)
BODY = Kind(
    _word("kg|kgs|lbs?|g|grams|pounds|birth|body|baby|gain|loss")
    + r"|(b|birth|body|l|over|under)(weight|wght|wgt|wt).*"
)
HEIGHT = Kind(_word("height|ht|hgt|bmi|talla|altura|estatura|taille|groe?sse|lengte|altezza|рост"))
WEIGHT_DESCRIPTION = re.compile(
    r"(sampl\w+|survey|person'?s?|household|housing unit|replicate|design|final|stratification)"
    r" weight|weight(ing)? (factor|variable)|(expansion|grossing) factor|factor de expansi",
    re.IGNORECASE,
)

PERSONAL = Kind(
    r"((first|last|full|given|family|middle|sur|nick|user|maiden)_?)?name|(vor|nach|familien)name"
    r"|nombres?(_completo)?|apellidos?|(pre|sur)?nom|(cog|sobre)?nome|(voor|achter)?naam|姓名|氏名"
    r"|e_?mail(_address)?|correo|courriel|(tele|cell_?|mobile_)?phone(_number)?|telefon[oe]?"
    r"|(street_|home_|ip_)?address|adresse|direccion|endereco|indirizzo|ssn|dni|cpf|passport(_.*)?"
)
HOUSEHOLD_ID = Kind(
    rf"({_HOMES})_?({_ID})|({_ID})_?({_HOMES})|hh|hhld|household|hogar|serial_?(no)?|codusu|hidp"
)
PERSON_ID = Kind(
    rf"(({_PERSONS}|respondent|subject|subj|patient|participant|student|worker|employee|member"
    rf"|case|panel|persona|individu)_?({_ID})|({_ID})_?({_PERSONS}|persona|pessoa|individu))"
    r"|pidp|xwaveid|seqn|subject|respondent|participant|patient|person|individual"
)
ID = Kind(r"(.*_)?(id|uuid|guid|key)|id_.*|id(no|num|code)|nr|index|rownames|column_1|unnamed_0")
RELATION = Kind(
    r".*(relat|relsh|parent[ae]s|parente|verwandt|stellung|pokrew|kinship).*|rel[pt]?|rel_.*|lien.*"
)
PLACE_IN_HOUSEHOLD = Kind("sporder|pernum|line_?no")
POSTAL = Kind(r"(.*_)?(zip|zip_?code|post(al)?_?code|plz|cep|fips|geoid)")
CODE = Kind(
    r".*_(code|cd)|(cod|code|codigo)_.*|occp?|indp|(occ|ind|isco|isic|nace|naics|soc|icd)_?\d*"
    r"|occupation|industry|fod\dp|migsp|pobp|(pow|mig)?puma"
)
AGE = Kind(
    r"(.*_)?(age[ap]?|edad|idade|alter|eta|leeftijd|wiek|alder|ika|vek|yas|umur|возраст|年龄|年齢|나이)"
    r"(_?(in_)?(years|yrs|yr))?"
)
SEX = Kind(r"sex[eo]?|gender|genero|geschlecht|geslacht|sesso|plec|kon|пол|性别|性別|성별")
AMOUNT = Kind(
    r".*(inc|wage|earn|salar|pay|rent|cost|price|spend|expend|hour|ingres|revenu|einkom|dens).*"
)
DATE = Kind(
    _word("date|dt|dob|day|time|timestamp|fecha|datum|data|jour|дата|born|at|on|start|end")
    + r"|.*(date|datum|日期|日付|interviewed).*"
)
WAVE = Kind(
    _word(
        "wave|year|yr|syear|round|period|time|visit|quarter|month|occasion|ola|ano|anio|annee"
        "|vague|welle|jahr|anno|jaar|onda|trimestre|год|年"
    )
)
COUNT = Kind(
    _word(
        "n|count|counts|freq|frequency|total|pop|population|persons|people|number|num|cases|value"
        "|estimate|anzahl|personen|effectifs?|nb|nombre|cantidad|casos|personas|poblacion|valor"
        "|pessoas|aantal|antal|numero|liczba|人数|人口"
    )
)
WRITE_IN = Kind(
    _word(
        "other|oth|specify|spec|text|txt|open|verbatim|comments?|remarks?|notes?|write_?in|otros?"
        "|otra|especifique|autres?|precise[rz]|sonstige[sr]?|outros?|altro|anders|其他|その他"
    )
)
NO_ANSWER = Kind(
    r"(n_a|niu|not_(applicable|in_universe|stated|known|reported|available|identifi(ed|able))"
    r"|inapplicable|unknown|missing)(_.*)?|(.*_)?not_applicable|na|nan|null|none|refused"
    r"|no_(answer|aplica)|unbekannt|inconnu|desconocido|ignorado"
)
TOTAL = Kind(
    r"(grand_)?tota(l|le|al|lt|ls)|all(_(ages|persons|people|races|sexes))?|both(_sexes)?|todos"
    r"|ambos(_sexos)?|ensemble|insgesamt|gesamt|zusammen|ogołem|всего|合计|总计|総数"
)


def implied_decimals(description: str) -> int:
    """As in 'Final weight (4 implied decimals)'; 0 if it says nothing of them."""
    words = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    found = re.search(rf"\b([1-9]|{'|'.join(words)}) (implied )?decimal", description.lower())
    return 0 if not found else int(found[1]) if found[1].isdigit() else words.index(found[1]) + 1


def is_end_of_scale(label: str) -> bool:
    """Whether a value's label is such as '99 or more' or 'Under 1 year'."""
    words = r"more|above|over|older|under|less|below|fewer|top-?coded|m[aá]s|plus|mehr|älter"
    is_end = re.search(rf"\b({words})\b|\d\s*\+", label, re.IGNORECASE)
    return bool(is_end and re.search(r"\d", label) and not label.upper().startswith("N/A"))
