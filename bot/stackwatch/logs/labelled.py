"""Masks the value that follows a label such as `password`, in Python, JSON, YAML, INI, XML and a shell's trace.

The syntax around the label says where the value ends, and how surely it is one. Where an error's own words may
follow, as in "unexpected token: identifier", the value must also look random.
"""

import re
from dataclasses import dataclass
from string import ascii_letters, digits

QUOTE = r"\\{0,7}['\"]"  # Each level of JSON or of `repr` adds backslashes.
OPEN = rf"(?:[bru$]?{QUOTE})"
PLACEHOLDER = r"(?:\$[{(]|\$(?-i:[A-Z0-9_]+|[a-z_]+)\b(?![$@!#%])|<|\{\w*\}|\{\{|\*\*\*|%s\b|%\()"

# The end of a label. A bare `key` or `pat` is too common, so those count only in a variable such as OPENAI_KEY.
# `PWD` before a path is the shell's folder.
_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])pwd(?!\W{1,4}(?:[/~]|[a-z]:))|_pass|_auth|secret|token|credentials?"
    r"|(?:api|access|private|secret|account|signing|encryption|license|master)[_-]?key(?:_base)?"
    r"|(?-i:(?<=[A-Z0-9])_(?:KEY|PAT)))"
)
_BREAK = r"(?:\n|\\{1,4}n)"
_LABEL = (
    rf"(?i)(?P<name>{_NAME})(?:"
    rf"(?P<block>: *[|>][+-]?\n)"
    # A list of variables, as Kubernetes and Docker print it.
    rf"|(?P<entry>(?:{QUOTE})?,?(?: |{_BREAK}){{1,80}}(?:{QUOTE})?value(?:{QUOTE})?: *)"
    rf"|(?P<closed>{QUOTE}\]?)?(?P<sign> {{0,80}}(?:: \w+ =|=>|:=|=(?!=)|:(?!:)) {{0,80}})(?:\[\s{{0,80}}(?={OPEN}))?"
    rf"|(?P<item>{QUOTE},(?: |{_BREAK}){{0,80}})(?={OPEN})"
    r"|(?P<tag>>)| {1,80})"
)
# Labels that also name ordinary things: a lexer's token, a compiler's pass, the name of a secret.
_VAGUE = (
    r"(?i)(?<![\w-])(?!-|(?-i:[A-Z0-9]+_[A-Z0-9_]+$))(?:secret|[\w-]*credentials?|[\w-]*(?<!db)_(?:pass|auth)"
    r"|(?![\w-]*(?:api|access|auth|refresh|session|bearer|bot|private|security|github)[_-]?token)[\w-]*token)$"
)
_STARTS_A_LINE = rf"(?:^|{_BREAK})(?:E |[<>+-]+ )? *(?:export )?\Z"

# Where a value ends. A quoted one goes on where `pprint` wraps it, or a shell spells a quote inside it.
_CHARACTER = r"(?:(?!\\{1,4}n)[^\n])"
_QUOTED = (
    rf"[bru$]?(?P<quote>{QUOTE})(?![\s,'\"]|[)\]}}](?![^\s'\"]{{16}}))"
    rf"(?P<value>(?:(?P=quote)(?:\n +b?|\\+'|\\*\"\\*'\\*\")(?P=quote)|(?!(?<!\\)(?P=quote))[^\n]){{4,2000}})"
)
_TO_THE_QUOTE = r"(?P<value>(?:{0}\\+'{0}|(?!\\*{0})[^\n]){{4,2000}})"
_TO_THE_TAG = r"(?P<value>[^<\n]{4,2000})</"
_TO_THE_LINES_END = rf"(?P<value>{_CHARACTER}{{4,2000}})"
_INDENTED_LINES = r"(?P<indent> +)(?P<value>[^\n]+(?:\n(?P=indent)[^\n]+)*)"
_ONE_WORD = (
    # The first kind is a generated key, in which a bracket or an `&name=` means nothing.
    r"(?P<value>(?=[^\s'\"\\,;.]{0,200}[#$^*!@])[^\s'\"\\,;.]{32,2000}(?![^\s'\"\\,;])"
    r"|(?![(\[{=])(?:(?![&;,][\w.-]{1,60}=|\\+[n'\"]|[,;)\]}'\"]+(?:[\s\\,;)\]}]|\Z))\S){4,2000})"
)

_COMPLAINT = (
    r"(?i)\b(?:required|missing|invalid|incorrect|expired|expected|blank|empty|unbound|unset|undefined|denied|failed"
    r"|error|must|cannot|should|(?:is|does|may|could) not|not (?:set|found|valid|provided)|no such|too \w+)\b"
)
# A type, a constant, a call, or a variable's name.
_CODE = (
    r"(?i:none|null|true|false|str|string|bytes|int|bool|any|secretstr)\b|[(\[{=]|(?:await )?[A-Za-z_][\w.]*[(\[]"
    rf"|(?:[A-Z]+(?:_[A-Z]+)+|(?:self|cls|args|this)\.[\w.]+|[a-z_.]+[_.](?i:{_NAME})),?$"
)
_PLAIN_WORD = r"\W*(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|[\d.]{1,7})?\W*"
# A number with its unit, a version, a path, a link, a place in a file, an error's class, or a function.
_NOT_RANDOM = (
    r"v?\d+(?:\.\d+)+|\d{1,6}[a-z]{0,2}\W*$|[.~]{0,2}/[a-z._]|\w+://|\S+\.[a-z]{1,4}(?::\d|\W*$)"
    r"|(?:[A-Z][a-z]+){2,}\W*$|\w+(?:Error|Exception)\b|(?:\w+\.)*(?:[a-z_][a-z0-9_]*|[A-Za-z]+)\("
)
# A generated key may begin as a call or a path does: Django's has brackets, and base64 has slashes.
_GENERATED = (
    r"(?=.{24})(?=(?:.*?[A-Za-z]\d){2})(?:(?=.*[@#$%^&!])[^'\".,/]+|(?=(?:.*?[A-Z]){5})[A-Za-z\d+/=]+)$"
)


@dataclass(frozen=True, slots=True)
class _Label:
    found: re.Match[str]
    word: str  # All of it, as in `--api-token`.
    before: str

    @property
    def is_vague(self) -> bool:
        return bool(re.search(_VAGUE, self.word))

    @property
    def is_flag(self) -> bool:
        return self.word.startswith("-")

    @property
    def sign(self) -> str:
        return self.found["sign"] or ""

    def value(self, extent: str) -> re.Match[str] | None:
        return re.compile(extent).match(self.found.string, self.found.end())


def mask_labelled(text: str) -> str:
    pieces, end = [], 0
    for found in re.finditer(_LABEL, text):
        if found.start() >= end and (secret := _secret_after(_label(found))):
            pieces += [text[end : secret.start("value")], "***"]
            end = secret.end("value")
    return "".join((*pieces, text[end:]))


def _label(found: re.Match[str]) -> _Label:
    head = found.string[max(found.start() - 200, 0) : found.start()]
    before = head.rstrip(f"{ascii_letters}{digits}_-")
    if before.endswith("\\") and head[len(before) :].startswith("n"):
        before += "n"
    return _Label(found, head[len(before) :] + found["name"], before)


def _secret_after(label: _Label) -> re.Match[str] | None:
    value, is_sure = _value_after(label)
    if value is None or re.match(PLACEHOLDER, text := value["value"]):
        return None
    if any(_looks_random(word, 8 if label.is_vague else 6) for word in text.split()):
        return value
    is_code = value.re.pattern != _QUOTED and (re.match(_CODE, text) or text.rstrip(",") == label.word)
    is_ordinary = re.search(_COMPLAINT, text) or (label.is_vague and re.fullmatch(_PLAIN_WORD, text))
    return value if is_sure and not (is_code or is_ordinary) else None


def _value_after(label: _Label) -> tuple[re.Match[str] | None, bool]:
    """Find the value, and say whether its place alone shows it to be one."""
    found, sign = label.found, label.sign
    if found["tag"]:
        return label.value(_TO_THE_TAG), True
    if found["block"]:
        return label.value(_INDENTED_LINES), not label.is_vague
    is_assigned = bool(found["entry"] or found["closed"] or "=" in sign)
    is_prose = not (is_assigned or label.is_flag or found["item"])
    if is_prose and (label.word.startswith("test_") or (label.is_vague and not sign.endswith(" "))):
        return None, False
    if label.value(OPEN):
        is_argument = label.is_flag and not label.value(f"{OPEN}-")
        return label.value(_QUOTED), is_assigned or is_argument or bool(sign and not label.is_vague)
    if found["entry"]:
        return label.value(_TO_THE_LINES_END), True
    if sign and not (found["closed"] or label.is_vague):
        # A whole argument, as in 'DB_PASSWORD=two words' or 'X-Api-Key: value'.
        if (quote := label.before[-1:]) in ("'", '"') and (sign == "=" or "-" in label.word):
            return label.value(_TO_THE_QUOTE.format(quote)), True
        # A line of `env`, YAML, INI or headers.
        is_a_lines_sign = sign.endswith(" ") or (sign == "=" and label.word.isupper())
        if is_a_lines_sign and re.search(_STARTS_A_LINE, label.before):
            return label.value(_TO_THE_LINES_END), True
    return label.value(_ONE_WORD), sign == "="


def _looks_random(word: str, shortest: int) -> bool:
    if len(word) > 200:  # Left alone, it would also be read again for each label inside it.
        return True
    if re.match(_GENERATED, word):
        return True
    if len(word) < shortest or re.match(_NOT_RANDOM, word):
        return False
    return any(map(str.isdigit, word)) or (len(word) >= 16 and word.isalpha())
