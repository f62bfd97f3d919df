"""Masks credentials that the runner did not know to be secret."""

from stackwatch.logs.labelled import OPEN, PLACEHOLDER, QUOTE, mask_labelled
from stackwatch.logs.patterns import Pattern

_TOKEN = Pattern(
    r"(?<![A-Za-z])gh[pousr]_[A-Za-z0-9_]{16,}",
    r"github_pat_\w{16,}",
    r"\b(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[\w-]{30,}",
    r"\b(?:hf|npm)_[A-Za-z0-9]{30,}",
    r"\b(?:pypi-Ag|glpat-|dckr_pat_|[sr]k_(?:live|test)_|ya29\.)[\w-]{16,}",
    r"\bsk-[\w-]{20,}",
    r"\beyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?",
    r"\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)",
    # The body of a key whose first line is out of sight.
    r"(?m:^ *(?=[^\n]*[a-z])(?=[^\n]*[G-Z])(?=[^\n]*\d)[A-Za-z0-9+/]{64,76}={0,2}$)",
)
_SCHEME = r"(?:bearer|basic|token|bot|digest|negotiate)"
_AUTHORIZATION = rf"authorization(?:{QUOTE} *[:=,]|{QUOTE}\] *=| *[:=]) *{OPEN}?"
_WORD = rf"(?!{PLACEHOLDER})[^\s'\"\\]{{4,}}"
# Places that hold a secret by a protocol's or a program's custom. Each alternative's one group is what stays.
_BY_CUSTOM = Pattern(
    r"(://[^\s/:@]{0,100}:)(?!\d{1,5}/)[^\s'\"]{1,300}(?=@)",
    r"(://)[\w-]{20,300}(?=@)",
    r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/)[\w/-]+",
    rf"({_AUTHORIZATION}{_SCHEME} +){_WORD}",
    rf"({_AUTHORIZATION})(?!{_SCHEME} |(?-i:[A-Z]?[a-z]{{0,12}})\b[^\w.~+/=:-])[\w.~+/=:-]{{8,}}",
    rf"(\bcookie(?:{QUOTE}[:,]|:) *{OPEN}?[\w.-]{{1,60}}=)[^\n'\"]{{6,}}",
    rf"((?: |{QUOTE})(?:-u|--user)(?: +|=|{QUOTE},\s*){OPEN}?[^\s:'\"]{{1,100}}:)(?!\d+\b){_WORD}",
    r"(\bbearer +)(?=[a-z.~+/=_-]*\d)[\w.~+/=-]{12,}",
    r"([?&](?:sig|signature|key|x-amz-(?:signature|credential)|x-goog-signature)=)[^\s&'\"]+",
    # A user and a password, as requests and httpx take them.
    rf"(auth(?: *= ?|{QUOTE}: )?\({OPEN}[^'\"\n]{{0,100}}{QUOTE},\s*{OPEN})(?!{PLACEHOLDER})[^'\"\\\n]{{4,}}",
    # `-p` is a password only to some programs.
    rf"(\b(?:mysql|mariadb)\w*\b[^\n]{{0,200}}?[ '\"]-(?-i:p){OPEN}?){_WORD}",
    rf"(\b(?:login|sshpass|twine)\b[^\n]{{0,200}}?[ '\"]-p(?: +|{QUOTE}, *){OPEN}?)(?!-){_WORD}",
    ignore_case=True,
)
# Most text has neither. These say so on re2, in a fraction of the time that the full patterns take to compile.
_MAY_HAVE_A_CUSTOM = Pattern(
    r"://|hooks[./]|auth|cookie|bearer|[?&](?:sig|key|x-)|[ '\"]-(?:u|-user|p)", ignore_case=True
)
_MAY_HAVE_A_LABEL = Pattern(
    r"(?:pass(?:w|phrase)|pwd|secret|token|credential|[a-z0-9_-]key|_(?:pat|pass|auth)\b)", ignore_case=True
)


def mask_secrets(text: str) -> str:
    """Replace each token of a known shape, and each value with a label such as `password`, by `***`."""
    text = _TOKEN.sub("***", text)
    raw = text.encode(errors="replace")
    if _MAY_HAVE_A_CUSTOM.occurs_in(raw):
        text = _BY_CUSTOM.sub(lambda found: f"{found[found.lastindex or 0]}***", text)
    return mask_labelled(text) if _MAY_HAVE_A_LABEL.occurs_in(raw) else text
