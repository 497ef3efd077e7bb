"""Take secrets out of a text that is to be passed on."""

import re
from collections.abc import Iterable, Mapping

REMOVED = "[removed]"
# A shorter value would be found by chance all over a log.
_MIN_SECRET_LENGTH = 6
_SECRET_WORD = r"token|secret|passw(?:or)?d|passphrase|credential|cookie|_pass\b|_pw\b|_auth\b|[_-]key\b|apikey"
# The first group of each pattern stays.
_IN_ADDRESSES = (
    # A short name with no password, as in ssh://git@host, is no secret.
    r"(://)(?:[^/\s'\"\\:]{0,200}:[^/\s'\"\\]{1,800}|[^/\s'\"\\]{16,1000})(?=@)",
    r"(?i)([?&](?:sig|signature|X-Amz-Signature|key|auth|\w{0,20}token)=)[^&\s'\"\\]+",
    r"(://[^/\s]{1,200}/t/)[\w-]{16,}",  # conda's form of a token
)
_KEYS = (
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*?)(?=-----END |\Z)",
    r"()\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16})",
)
# A string that code gives to a name, or to a variable of the environment. The quotes stay, so the code still runs.
_SECRET_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|(?:licen[cs]e|api|access)_?key|^key)"
_SECRET_STRING = r"[^'\"\s\\]{8,}(?=['\"])"
_IN_CODE = (
    rf"(?im)({_SECRET_NAME}['\"]?\]?[ \t]*[=:][ \t]*['\"]){_SECRET_STRING}",
    rf"(?i)((?:set|put)(?:var|env)\(\s*['\"]\w{{0,80}}{_SECRET_NAME}['\"],\s*['\"]){_SECRET_STRING}",
)
_IN_LOGS = (
    r"(?i)(\b(?:Authorization|Cookie):[ \t]*)[^\n'\"]+",
    r"(\b(?:curl|wget)\b[^\n]{0,500}? (?:-u|--user)[ =])\S+",
    r"(?m)(^key\s*=\s*)\S.*",  # EasyBuild's parameter for a licence key
    rf"(?i)((?:{_SECRET_WORD})\w{{0,40}}['\"]?(?:[ \t]*=[ \t]*|:[ \t]+))(?:'[^'\n]*'|\"[^\"\n]*\"|[^\s'\"&=]\S*)",
    r"(?i)(--(?:[\w-]{0,40}-)?(?:token|password|secret) )[^\s-]\S*",
)


def secret_values(environment: Mapping[str, str], added: Iterable[str]) -> list[str]:
    """Return the values of the variables whose names suggest a secret, and of those that were let into a build."""
    # EBROOTTOKENIZERS is only the folder of a module.
    candidates = (name for name in environment if not name.startswith(("EBROOT", "EBVERSION")))
    names = {name for name in candidates if re.search(rf"(?i){_SECRET_WORD}|HTTP_HEADER", name)}
    return [environment[name] for name in (*names, *added)]


def redact(text: str, secrets: Iterable[str]) -> str:
    """Remove the given values wherever they stand, and whatever has the usual form of a credential."""
    return _without((*_KEYS, *_IN_ADDRESSES, *_IN_LOGS), without_values(text, secrets))


def without_values(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            # EasyBuild logs some values as Python writes them.
            text = text.replace(secret, REMOVED).replace(repr(secret)[1:-1], REMOVED)
    return text


def without_passwords(text: str) -> str:
    """Remove the passwords and tokens from the addresses in a text. JSON stays JSON."""
    if "://" in text:
        return _without(_IN_ADDRESSES, text)
    return text


def without_credentials(code: bytes) -> bytes:
    """Remove the credentials from a recipe, a patch or a file of hooks, and leave every other byte as it is."""
    text = _without((*_KEYS, *_IN_ADDRESSES, *_IN_CODE), code.decode(errors="surrogateescape"))
    return text.encode(errors="surrogateescape")


def _without(patterns: Iterable[str], text: str) -> str:
    for pattern in patterns:
        text = re.sub(pattern, rf"\g<1>{REMOVED}", text)
    return text
