"""What looks like a credential, by its name or by its shape. docs/suites.md lists the same rules for users."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePath

Span = tuple[int, int]
PLACEHOLDER = r"<secret \d+>"
_LARGEST_FILE_BYTES = 2**20
_CODE = (".py", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp")

_PASSWORD = re.compile(
    r"\w*(pass(word|wd|phrase|code)|secret|(api|access|secret|auth|priv|private)key|credentials?)|creds|pgpass"
)
_ABBREVIATED = {"pass", "pwd", "pw"}
_RUN_TOGETHER = re.compile(r"(?!(by|com|sur|over|under|pre|post|all)pass)[a-z]+(pass|pwd)")
_TOKEN = re.compile(r"(?!(sub|pad|[be]os|unk|per|next)token)\w*token|auth|authorization|cookie|pat")
_DOUBTFUL = {"key", "sig", "signature"}
# With one of these anywhere in its name, a random value is a credential.
_HINT = re.compile(r"passw|secret|token(?!i[sz])|(api|app|access)_?key|jwt|bearer")
_OF_ACCOUNTS = re.compile(r"user(name)?|login|email|host|port|database|db|region|method|provider")
_STAGES = {"prod", "production", "staging", "dev", "test", "old", "new", "value"}
_OF_KEYS = {"api", "access", "secret", "private", "account", "auth", "license", "master", "encryption", "signing"}
# Before `token`, `pass` or `key`, these say that it is a part of training.
_OF_TRAINING = re.compile(
    r"pad|padding|[be]os|[se]o[tdp]|unk|sep|cls|class|mask|start|end|stop|next|last|first|second|special|blank|per"
    r"|max|min|num|n|image|video|audio|text|label|target|input|output|prefix|suffix|sort|cache|metric|column|feature"
    r"|forward|backward|fwd|bwd|single|multi|one|two|low|high|band|compiler|fusion|grad|rng|prng|random|public"
)
# At the end of a name, these say that it only describes a credential.
_ABOUT = re.compile(
    r"file|path|dir|folder|name|env|var|url|uri|d?type|len|length|size|dim|ids?|count|mode|format"
    r"|cache|mixer|layout|limit|budget|strategy|dropout"
)
_PATH = re.compile(r"(~|\.\.?|/[\w.-]+)(/[\w.-]+)+/?")
_NOTHING = re.compile(
    r"|true|false|yes|no|on|off|none|null|auto|str|bool|[01]|\$(?-i:[A-Z_][A-Z_\d]*|[a-z_]+)|\$\{\w+\}?|\$\{\{.*|%s|<.*>"
    r"|\{\w*\}|\[[a-z]+\]|[*.]+",
    re.IGNORECASE,
)

_TOKENS = (
    r"(?:hf|api_org)_(?=[a-z]*[A-Z0-9]|[a-z]{30})[A-Za-z0-9]{20,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}|gl(?:pat|dt|rt)-[\w-]{20,}",
    r"sk-(?=[a-z_-]{0,200}[A-Z0-9])(?=[\w-]{0,200}?[A-Za-z0-9]{16})[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35,}|ya29\.[\w.-]{20,}",
    r"xox[a-z]-[\w-]{10,}|npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|dapi[0-9a-f]{32}|wandb_v1_\w{20,}",
    r"(?:gsk_|r8_|xai-|pplx-|nvapi-|dckr_pat_)(?=[a-z_-]{0,200}[A-Z0-9])(?=[\w-]{0,200}?[A-Za-z0-9]{16})[\w-]{24,}",
    r"eyJ[\w-]{8,512}+\.[\w-]{8,}+\.[\w-]*",
)
_SHAPES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))({'|'.join(_TOKENS)})",
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----"
        r"(?:(?s:.){0,9000}?-----END [A-Z ]{0,40}-----|(?:(?:\s|\\n)++[A-Za-z0-9+/=]{16,}+)*))",
        # Digits after the colon are a port, unless the @ follows at once.
        r"""://[^\s:/"']{0,256}+:(?!\d+[/"',?])(\S{1,256}?)@(?![^\s/"',;]*@|[\w-]*/[^\s"',;]*@|sha256:)[\w\[]""",
        r"://((?=[a-zA-Z_-]*+\d)[\w-]{20,}+)(?::(?:x-oauth-basic)?)?@",
        r"(?<![^\s=\"'])[\w.-]++:(?!//)(\S{1,256}?)@(?!sha256:)[\w.-]++:\d{2,5}\b",
        r"(?<![^\s=\"'])(?!mailto:|git:)[\w.-]++:([^\s/]{1,256}?)@[\w-]++(?:(?:\.[\w-]++)*\.[a-z]{2,}|(?:\.\d++){3})/?"
        r"(?![^\s\"'])",
        r"\b(?:Bearer|Basic) ((?=[A-Za-z._~+/-]*+[\d=])[\w.~+/=-]{12,}|[A-Za-z]{24,})",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
        r"\b(?:sshpass -p ?|mysql\w{0,8} (?:[^\s]{1,80} ){0,8}?-p)([^\s\"']+)",
        r"\bmachine \S{1,256}\s{1,40}login \S{1,80}\s{1,40}password (\S+)",
        r"(?<![\w-])(?:-u|--user|--proxy-user)[ =][\w.@-]++:(?!\d+\b)([^\s\"']+)",
    )
]
_QUOTED = r"""[rbu]?(?P<quote>\\?["'])(?P<quoted>(?>\\.|''|[^\n\\]){1,1024}?)(?P=quote)(?!\w|(?<=')')"""
_BARE = r"""(?P<bare>[^\s"'\[{(=,]\S{0,1023})"""
_ASSIGNMENT = re.compile(
    r"(?<![\w-])(?=[\w-]{0,80}?(?i:pass|pw|secret|key|token|auth|cred|cookie|pat|sig))(?P<name>[\w-]{2,80}+)"
    r"""(?=(?P<sign>\\?["']?\]?(?:: ?[\w\[\] |]{1,30}(?= = ))?[ \t]{0,40}[=:][ \t]{0,40}|["']?, ?| is | {1,40})"""
    rf"(?:{_QUOTED}|{_BARE}))"
)
_MENTION = re.compile(
    r"(?i)\b(?:(?P<password>pass(?:word|wd|phrase)|creds)|token|key|secret|credentials?|login)(?=:? (?P<rest>.{1,200}))"
)
_MENTIONED_WITHIN = 6
_SAID = re.compile(
    r"""(?:(?:for|of|to)(?: [\w-]+){1,3}(?::| is| was)|is:?|was:?) (["'])?"""
    r"""(?P<said>(?(1)[^"']+|[^\W_]{4,}(?<!ed|ng)))(?(1)\1)\.?"""
)
_END_OF_ENTRY = re.compile(r"[ \t]*(?:$|[\r\n,}#])")
# After these and a colon, as in a line of YAML that is commented out, the rest of the entry is the password.
_OF_SEVERAL_WORDS = re.compile(r"(?i:pass(word|wd|phrase))$|_PASS$")
_COMMENT_OR_STRING = re.compile(
    r'''(?s:""".*?"""|\'\'\'.*?\'\'\')|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|(?:#|//).*'''
)


def is_credential(name: str, value: str) -> bool:
    """Whether a variable, a parameter or an option of this name gives one away with this value."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if not words or _NOTHING.fullmatch(value.strip()):
        return False
    if _HINT.search("_".join(words)) and _looks_random(value) and re.fullmatch(r"(?=.*\d)[A-Za-z0-9]{24,}", value):
        return True
    if _ABOUT.fullmatch(words[-1]) and words[-2:] != ["key", "id"]:
        return False
    while len(words) > 1 and words[-1] in _STAGES:
        words.pop()
    if _PATH.fullmatch(value) and not _looks_random(value):
        return False
    if any(map(_PASSWORD.fullmatch, words)):
        return True
    last, before = words[-1], "".join(words[-2:-1])
    if _OF_TRAINING.fullmatch(before) or name in ("PWD", "OLDPWD"):
        return False
    is_number = bool(re.fullmatch(r"[\d.e+-]+ ?[a-zµ%]{0,2}", value))
    is_run_together = _RUN_TOGETHER.fullmatch(last) and not _OF_TRAINING.fullmatch(last.removesuffix("pass"))
    if last in _ABBREVIATED or is_run_together:
        return not is_number or (value.isdecimal() and len(value) >= 4)
    if _TOKEN.fullmatch(last) or (last == "key" and before in _OF_KEYS):
        return not is_number or (value.isdecimal() and len(value) >= 8)
    if not any(word in _DOUBTFUL | _ABBREVIATED or _TOKEN.fullmatch(word) for word in words):
        return False
    return _looks_random(value) or (name.isupper() and len(value) >= 8 and not is_number)


def spans_in(text: str, file_name: str = "") -> list[Span]:
    """Where credentials stand in any text, in order. Of a program's own words, as in `token=token`, none is one."""
    spans = [match.span(1) for shape in _SHAPES for match in shape.finditer(text)]
    spans = [span for span in spans if not _NOTHING.fullmatch(text[slice(*span)])]
    if PurePath(file_name).suffix in _CODE:
        spans += _assigned(text, 0, len(text), quoted_only=True)
        for match in _COMMENT_OR_STRING.finditer(text):
            spans += _in_prose(text, match.start(), match.start() + len(match[0].rstrip("\"'")))
    else:
        spans += _in_prose(text, 0, len(text))
    return sorted(set(spans))


def credentials_in(value: object, name: str = "") -> list[str]:
    """In a text, or in lists and mappings of texts. `name` is the key or the option that it stands under."""
    if isinstance(value, dict):
        return [
            found
            for key, inner in value.items()
            for found in credentials_in(inner, _name_within(name, str(key), inner))
        ]
    if isinstance(value, list):
        return [found for pair in zip(value, names_in(value, name), strict=True) for found in credentials_in(*pair)]
    if is_credential(name, text := str(value)):
        return [text]
    if (option := re.fullmatch(r"([\w-]+)=(.+)", text, re.DOTALL)) and is_credential(*option.groups()):
        return [option[2]]
    return [text[start:end] for start, end in spans_in(text)]


def _name_within(outer: str, key: str, value: object) -> str:
    """In `credentials: {me: ...}` and `token: {value: ...}`, only the outer name tells."""
    if not isinstance(value, str) or _ABOUT.fullmatch(key.lower()) or _OF_ACCOUNTS.fullmatch(key.lower()):
        return key
    if any(map(_PASSWORD.fullmatch, [outer.lower(), outer.lower().removesuffix("s")])):
        return "password"
    return outer if key == "value" else key


def names_in(entries: list[object], name: str) -> list[str]:
    """Each entry stands under its list's name or, in a command, under the option before it."""
    names = []
    for before, entry in zip([None, *entries], entries, strict=False):
        is_argument = isinstance(before, str) and re.fullmatch(r"--?[\w-]+", before) and not str(entry).startswith("--")
        names.append(str(before) if is_argument else name)
    return names


def credentials_in_file(path: Path) -> list[str]:
    text = small_text(path)
    return [text[start:end] for start, end in spans_in(text, path.name)]


def small_text(path: Path) -> str:
    """Empty for anything of which a run keeps no copy."""
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE_BYTES:
        return ""
    text = path.read_text(encoding="utf-8", errors="replace")
    return "" if "\0" in text else text


def _in_prose(text: str, start: int, end: int) -> list[Span]:
    return [*_assigned(text, start, end, quoted_only=False), *_mentioned(text, start, end)]


def _mentioned(text: str, start: int, end: int) -> Iterator[Span]:
    """A few words after one such as "token", as in "the token for the hub is ..."."""
    for mention in _MENTION.finditer(text, start, end):
        rest, first = mention["rest"], mention.start("rest")
        if mention["password"] and (said := _SAID.fullmatch(rest)) and not _NOTHING.fullmatch(said["said"]):
            yield first + said.start("said"), first + said.end("said")
        for word in islice(re.finditer(r"""[^\s"'`(]\S*(?<![.,;:)"'`])""", rest), _MENTIONED_WITHIN):
            if word[0].lower() in ("commit", "revision", "sha", "sha256", "hash", "digest", "id"):
                break
            is_password = mention["password"] and _is_mixed(word[0]) and not re.search(r"[/=(\[]", word[0])
            if is_password or (_looks_random(word[0]) and re.search(r"(?=[^\W_]*\d)[^\W_]{16}", word[0])):
                yield first + word.start(), first + word.end()
                break


def _assigned(text: str, start: int, end: int, quoted_only: bool) -> Iterator[Span]:
    """After `NAME=`, `name: `, `--option ` or "the password is "."""
    for match in _ASSIGNMENT.finditer(text, start, end):
        name, sign, is_option = match["name"], match["sign"], match["name"].startswith("--")
        is_assigned = is_option or sign.rstrip()[-1:] in ("=", ":")
        if "," in sign and not is_option:
            continue
        if match["quoted"]:
            value, first = match["quoted"], match.start("quoted")
            is_likely = is_assigned or (not quoted_only and _is_mixed(value))
        elif quoted_only:
            continue
        else:
            value, first = _bare_value(match), match.start("bare")
            ends_entry = bool(_END_OF_ENTRY.match(text, first + len(value), end))
            is_likely = _is_bare_credential(name, sign, value, is_assigned, ends_entry)
            if not ends_entry and sign.strip() == ":" and _OF_SEVERAL_WORDS.search(name):
                value, is_likely = re.split(r"[\r\n,}#]", text[first : min(end, first + 200)])[0].rstrip(), True
        if is_likely and not value.startswith(("--", "<secret")) and is_credential(name, value):
            yield first, first + len(value)


def _bare_value(match: re.Match[str]) -> str:
    value = match["bare"]
    # In an address, or a database's connection string.
    if match.string.endswith(("?", "&", ";"), 0, match.start()):
        value = re.split(r"[&;]", value)[0]
    return re.split(r"""["'][,:\]})]|\\n""", value)[0].rstrip("\"'`,;.)]}")


def _is_bare_credential(name: str, sign: str, value: str, is_assigned: bool, ends_entry: bool) -> bool:
    """Without quotes it may be prose, or a line of code in a traceback."""
    if re.match(r"[A-Za-z_][\w.]*[(\[]|(self|args|os|cfg|config)\.", value) or value.lower() == name.lower():
        return False
    if _is_mixed(value):
        return is_assigned or bool(re.search(r"(?i)(password|passwd|passphrase)$", name)) or _looks_random(value)
    if not is_assigned:
        return False
    if name.startswith("--") or (name.isupper() and sign == "="):
        return True
    is_telling = name.isupper() or bool(_PASSWORD.search(re.sub("[_-]", "", name.lower()))) or len(value) >= 8
    return is_telling and (sign == "=" or ends_entry)


def _is_mixed(value: str) -> bool:
    return len(value) >= 6 and bool(re.search(r"\d", value)) and len(re.findall(r"[A-Za-z]", value)) > 2


def _looks_random(value: str) -> bool:
    """Long, with digits among its letters."""
    return bool(re.fullmatch(r"[\w+/=%-]{16,}", value)) and len(re.findall(r"\d[A-Za-z]|[a-z][A-Z\d]", value)) >= 3
