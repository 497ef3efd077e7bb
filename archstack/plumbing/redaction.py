"""Take secrets out of a text that is to be passed on."""

import re
from collections.abc import Iterable, Mapping

REMOVED = "[removed]"
# A shorter value would be found by chance all over a log.
_MIN_SECRET_LENGTH = 6
_SECRET_WORD = r"token|secret|passw(?:or)?d|passphrase|credential|cookie|_pass\b|_pw\b|_auth\b|[_-]key\b|apikey"
# The first group of each stays.
_PATTERNS = (
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*?)(?=-----END |\Z)",
    r"(://)[^/\s'\"]{1,1000}(?=@)",
    r"(?i)(\b(?:Authorization|Cookie):[ \t]*)[^\n'\"]+",
    r"(?i)([?&](?:sig|signature|X-Amz-Signature|key|auth)=)[^&\s'\"]+",
    r"(\b(?:curl|wget)\b[^\n]{0,500}? (?:-u|--user)[ =])\S+",
    r"(?m)(^key\s*=\s*)\S.*",  # EasyBuild's parameter for a licence key
    rf"(?i)((?:{_SECRET_WORD})\w{{0,40}}['\"]?(?:[ \t]*=[ \t]*|:[ \t]+))(?:'[^'\n]*'|\"[^\"\n]*\"|[^\s'\"&=]\S*)",
    r"(?i)(--(?:[\w-]{0,40}-)?(?:token|password|secret) )[^\s-]\S*",
    r"()\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16})",
)


def secret_values(environment: Mapping[str, str], added: Iterable[str]) -> list[str]:
    """Return the values of the variables whose names suggest a secret, and of those that were let into a build."""
    names = {name for name in environment if re.search(rf"(?i){_SECRET_WORD}|HTTP_HEADER", name)} | set(added)
    return [environment[name] for name in names]


def redact(text: str, secrets: Iterable[str]) -> str:
    """Remove the given values wherever they stand, and whatever has the usual form of a credential."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            # EasyBuild logs some values as Python writes them.
            text = text.replace(secret, REMOVED).replace(repr(secret)[1:-1], REMOVED)
    for pattern in _PATTERNS:
        text = re.sub(pattern, rf"\g<1>{REMOVED}", text)
    return text
