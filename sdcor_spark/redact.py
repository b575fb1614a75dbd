"""Removes credentials from text as it leaves: in an InputError, a log record or the summary.

Never mask anything earlier. `token=BTC` and `token=ETH` are two folders, and one text once they are masked.
"""

import logging
import re
from contextvars import ContextVar

MASK = "***"
# It begins each log record of a thread that works on one table among many.
LOG_PREFIX = ContextVar("LOG_PREFIX", default="")

_SECRET_NAME = (
    r"[\w.-]{0,100}?"
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|signature|authorization"
    r"|(?:access|account|api|private|encryption|shared|client|session)[._-]?key|\.key|\.sas(?![a-z]))"
    r"[\w.-]{0,200}"
)
_VALUE = r"""(?:\*{3}(?=[,}\]])|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\{[^}]*\}|(?:Bearer |Basic )?[^\s'"]+)"""
# Each pattern's first group is kept, and the rest of its match is masked.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # Every driver spells credentials in its own way, so only the driver's name is kept.
        r"""(\bjdbc:[\w-]+:)(?:\{[^}]*\}|=\s*'[^']*'|=\s*"[^"]*"|['"](?![\s,.:)}\]]|$)|[^\s'"])+""",
        # user:password@, where the password may hold "/" or "@". A port is not a password.
        r"(://)[^\s/:@]*:(?!\d{1,5}/)\S{0,1000}(?=@)",
        # token@. In Azure's addresses that place holds the container's name.
        r"((?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)://)[^\s/]+(?=@)",
        r"""(://[^\s?'"]{0,2000}\?)[\w.%-]+=[^\s'"]*""",
        # A webhook's secret is its path. A typo can put it anywhere, with its scheme misspelt or missing.
        r"""((?:[htps]{3,6}[:;]/+|https?//)[^\s/'"]{1,300}/|hooks\.slack\.com/)[^\s'"]+""",
        rf"""((?<![\w.-])(?:{_SECRET_NAME}|key|sig|pass)(?:\s*=\s*|["']\s*:\s*)){_VALUE}""",
        rf"((?<![\w.-])(?:password|secret|token|authorization):\s+){_VALUE}",
        rf"((?<![\w.-])--{_SECRET_NAME}\s+){_VALUE}",
    )
]


def redact(text: str) -> str:
    """`text` without user info, query strings, HTTP paths, JDBC addresses and secret options' values."""
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\g<1>{MASK}", text)
    return text


def logger_for(module: str) -> logging.Logger:
    """A logger that masks its records, whatever handlers the application has."""
    logger = logging.getLogger(module)
    logger.addFilter(_mask)
    return logger


def _mask(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(LOG_PREFIX.get() + record.getMessage()), None
    if record.exc_info:
        record.exc_text, record.exc_info = redact(logging.Formatter().formatException(record.exc_info)), None
    return True
