"""Secrets and personal data that can be told by their shape, or by the name they stand under.

The text comes from the target, so every pattern takes linear time: each starts only at the start
of a word, or has bounded repeats. It may be cut short, or be JSON or a URL nested in another.
"""

import re
from functools import lru_cache

MASK = "[REDACTED]"
# Of a header, a cookie or a query parameter.
CREDENTIAL_NAME = re.compile(
    r"auth|token|(?<!idempotency.)key|secret|session|passw|pwd|signature|jwt|credential|cookie",
    re.IGNORECASE,
)

# An escape such as `\n` or `%20` ends in a letter or digit, but still ends the word before it.
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2}))"

_TOKEN = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,32}-----|\Z)"
    r"|(?<=://)[^\s/:@\"']{0,200}:[^\s/\"']{1,200}(?=@)"  # a URL's user and password
    r"|(?:(?<=hooks\.slack\.com/)|(?<=/api/webhooks/)(?=\d{10})|(?<=/webhookb2/))[\w/@-]{24,300}"
    rf"|{WORD_START}(?:"
    r"eyJ[\w-]{8,}(?:\.[\w-]*){0,4}"  # JWT
    r"|sk-(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}"  # OpenAI, Anthropic
    r"|(?:[sr]k_(?:live|test)|whsec|gsk|gh[pousr]|github_pat)_\w{10,}"  # Stripe, Groq, GitHub
    r"|(?:hf|npm)_[A-Za-z0-9]{30,}"
    r"|(?:xox[a-z]|glpat)-[\w-]{10,}"  # Slack, GitLab
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}"  # AWS
    r"|(?:AIza|ya29\.)[\w-]{20,}"  # Google
    r"|SG\.[\w-]{16,}\.[\w-]{16,}"  # SendGrid
    r"|\$(?:2[abxy]|argon2i?d?|scrypt|pbkdf2[\w-]{0,8}|apr1|[156y])\$[\w$./+=,-]{20,}"  # crypt(3)
    r"|(?:pbkdf2|scrypt|bcrypt|argon2)[\w:]{0,24}\$[\w$./+=,-]{16,}"  # Django, Werkzeug
    r")"
)
_AFTER_SCHEME = re.compile(
    rf"{WORD_START}((?i:bearer)(?: |%20|\+)"
    r"(?!(?i:tokens?|auth|authentication|authorization|scheme|realm|error)(?![\w-]))"
    r"|Basic (?=[A-Za-z0-9+/]{1,40}[A-Z0-9=]))"
    r"[\w.~+/=%-]{6,}"
)
EMAIL = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}(?:@|%40|\\u0040|&#64;)(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}"
)
# Nobody has an address here. `.test` and `.example` are not listed: staging data uses them.
_EXAMPLE_ADDRESS = re.compile(
    r"(?:@|%40|\\u0040|&#64;|\.)example\.(?:com|net|org|invalid)\Z", re.IGNORECASE
)
_IBAN = re.compile(
    rf"{WORD_START}[A-Z]{{2}}\d\d"
    r"(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)"
    r"(?![A-Za-z0-9])"
)
EXAMPLE_IBAN = "GB82WEST12345698765432"  # the standard's own, which Rubric sends
_OPAQUE = re.compile(r"(?=.*[A-Za-z])(?=.*\d|.*[a-z][A-Z]{2})[\w.+/=~-]{16,512}", re.ASCII)
_WORDING = re.compile(r"(?:(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14})(?:[ _.-]|\Z))+")

_SECRET_ENDING = re.compile(
    r"(?:password|passwd|passphrase|passcode|secret|token|credential|authorization|cookie"
    r"|(?:api|access|private|secret|signing|encryption|license|client|auth|master|session)key"
    r"|(?:backup|recovery|scratch|security)code"
    r"|sessionid|sessid|signature|cardnumber|connectionstring)"
    r"s?(?:hash|digest|value|confirm|confirmation|again|plain|raw|base|b)?$"
)
_SECRET_WORDS = {"pwd", "pass", "pin", "otp", "jwt", "auth", "sig", "sid", "session"}
_SECRET_WORDS |= {"cvv", "cvc", "ssn", "pw", "pwhash"}
_PERSONAL_WORDS = {"email", "emails", "mail", "iban"}
_KEY_WORDS = {"key", "keys"}  # as often a setting's name as a secret, so the value decides

_FIELD = re.compile(
    r"(?<![\w-])(?:name|key)\\*[\"']\s{0,8}:\s{0,8}\\*[\"'](?P<pair>[\w.-]{1,64})\\*[\"']"
    r"\s{0,8},\s{0,40}\\*[\"']value\\*[\"']\s{0,8}:\s{0,8}"
    r"|name=\"(?P<part>[\w.-]{1,64})\"(?:\r\n\r\n|\s{1,8}value=)"
    r"|<(?P<tag>[\w:.-]{1,64})(?:\s[^<>]{0,200})?>"
    r"|(?<![\w-])(?P<name>[\w-]{1,64}+)(?:\]|%5[Dd])?(?P<quote>\\{0,8}[\"']|&quot;|&#34;|&#x27;|%22)?"
    r"[ \t]{0,8}(?P<sign>=>|[:=]|%3[ADad])(?:\s{0,40}(?=[\"'])|[ \t]{0,8})"
)
_QUOTE = re.compile(r"[bu]?(\\{0,8}[\"']|&quot;|&#34;|&#x27;|%22)")
_BARE = re.compile(r"(?:(?i:bearer|basic|token) )?(?:(?!%26)[^\s&\"'<>\\])*(?<![,;)}\]])")
_NUMBER_OR_WORD = re.compile(r"[^\s,}\]]*")
_LINE = re.compile(r"[^\r\n<]*")
_HEADER_LINE = re.compile(r"[^\r\n<\"'\\]*")
_JSON_PIECE = re.compile(r"""(\\*["'])((?:\\.|[^\\])*?)(?:\1|\Z)(\s*:)?|[\[\]{}]""", re.DOTALL)
_NO_SECRET = {"", "null", "None", "true", "false", "True", "False", MASK}


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """True of `password`, `X-API-Key` and `refreshToken`; not of `token_type` or `author`."""
    words = _words(name)
    return words[-1] in _SECRET_WORDS or bool(_SECRET_ENDING.search("".join(words)))


def is_sensitive(name: str, value: str) -> bool:
    """Whether a field holds a secret or a personal datum, by its name or by its value's shape.

    An address on an example domain is nobody's, whatever the field is called.
    """
    if value in _NO_SECRET or value == EXAMPLE_IBAN:
        return False
    if EMAIL.fullmatch(value):
        return not _EXAMPLE_ADDRESS.search(value)
    if is_secret_name(name):
        return not is_count(name, value)
    last_word = _words(name)[-1]
    if last_word in _PERSONAL_WORDS and not _EXAMPLE_ADDRESS.search(value):
        return True
    if last_word in _KEY_WORDS and _OPAQUE.fullmatch(value):
        return True
    return mask_evident(value) != value


def is_wording(value: str) -> bool:
    """True of `required` and `NOT_SET`, which stand under secret names and in ordinary text."""
    return len(value) < 24 and bool(_WORDING.fullmatch(value))


def mask_evident(text: str) -> str:
    """`text` without what shows by itself: tokens of known shapes, IBANs and real addresses."""
    text = _TOKEN.sub(MASK, text)
    return _IBAN.sub(_mask_iban, EMAIL.sub(_mask_address, text))


def _mask_address(found: re.Match[str]) -> str:
    return found[0] if _EXAMPLE_ADDRESS.search(found[0]) else MASK


def _mask_iban(found: re.Match[str]) -> str:
    from stdnum import iban  # here, since it would add 40 ms to the start of every command

    # Written in groups, it may have taken a following word such as "EUR" for its last group.
    for number in (found[0], found[0].rpartition(" ")[0]):
        if number != EXAMPLE_IBAN and iban.is_valid(number, check_country=False):
            return MASK + found[0][len(number) :]
    return found[0]


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """The words of a name in any case style. A name without letters has one empty word."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name[-64:])
    return tuple(word.lower() for word in words) or ("",)


def is_count(name: str, value: str) -> bool:
    """`max_tokens: 100` counts tokens, and is not one."""
    return name.lower().endswith("tokens") and value.isdigit()


def mask_shapes(text: str) -> str:
    """`text` without what `mask_evident` finds, or the values of secret-named fields."""
    text = _AFTER_SCHEME.sub(rf"\1{MASK}", mask_evident(text))
    pieces = []
    copied = position = 0
    while field := _FIELD.search(text, position):
        position = field.start() + 1  # not its end: a tag may hold more fields
        name = field["name"] or field["pair"] or field["part"] or field["tag"]
        if is_secret_name(name) or (name == "key" and text[field.start() - 1] in "?&"):
            masked, end = _mask_value(text, field, name)
            pieces += [text[copied : field.end()], masked]
            copied = position = end
    return "".join([*pieces, text[copied:]])


def _mask_value(text: str, field: re.Match[str], name: str) -> tuple[str, int]:
    """What replaces the value that follows `field`, and where that value ends."""
    start = field.end()
    if text.startswith(MASK, start):
        return "", start
    if opening := _QUOTE.match(text, start):
        closing = re.compile(rf"(?<!\\)(?:\\\\)*(?={re.escape(opening[1])})|\Z")
        end = next(closing.finditer(text, opening.end())).end()
        return opening[0] + (MASK if end > opening.end() else ""), end
    if text.startswith(("{", "["), start):
        return _mask_container(text, start)
    in_json = field["quote"] == '"' or bool(field["pair"])
    if field["tag"] or field["part"]:
        extent = _LINE
    elif field["quote"] or field["pair"]:
        extent = _NUMBER_OR_WORD
    elif field["sign"] == ":" and name.lower().endswith(("cookie", "authorization")):
        extent = _HEADER_LINE
    else:
        extent = _BARE
    found = extent.match(text, start)
    value = found[0] if found else ""
    # A bare value stops short of a closing bracket, which is the mask's last character.
    ends_in_mask = text.startswith(MASK, start + len(value) + 1 - len(MASK))
    if value in _NO_SECRET or is_count(name, value) or ends_in_mask:
        return "", start
    return f'"{MASK}"' if in_json else MASK, start + len(value)


def _mask_container(text: str, start: int) -> tuple[str, int]:
    """Masks the strings of an object or array, but for its keys and its listed sentences.

    Validators answer `{"password": ["This field is required."]}`, which is worth reading.
    """
    pieces: list[str] = []
    opened: list[str] = []
    copied = start
    for piece in _JSON_PIECE.finditer(text, start):
        kept = piece[0]
        if kept in ("[", "{"):
            opened.append(kept)
        elif kept in ("]", "}"):
            opened.pop()
        elif piece[2] and not piece[3] and not (opened == ["["] and piece[2].count(" ") > 1):
            kept = f"{piece[1]}{MASK}{piece[1]}"
        pieces += [text[copied : piece.start()], kept]
        copied = piece.end()
        if not opened:
            break
    return "".join(pieces), copied
