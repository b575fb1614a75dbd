"""Names and values written into Spark SQL, where they stay text."""


def backquoted(*path: str) -> str:
    """As `col` takes a name, and as Spark prints one."""
    return ".".join("`" + step.replace("`", "``") + "`" for step in path)


def quoted(*path: str) -> str:
    """A name has no escapes, so a setting that does not exist keeps Spark from expanding a ${...} in it."""
    return backquoted(*path).replace("${", "$${nothing}{")


def literal(text: str) -> str:
    """Spark would replace ${name} by a setting, and what cannot be seen may not survive being copied."""
    escaped = text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\u007b")
    return "'" + "".join(each if each.isprintable() else _code_of(each) for each in escaped) + "'"


def _code_of(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"
