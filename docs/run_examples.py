"""Runs the guide, and the pages that use its table, in a temporary folder. It checks the output shown.

python docs/run_examples.py [--write]     --write puts what was printed into the pages
"""

import io
import re
import runpy
import shlex
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

from sdcor_spark.job.cli import main
from sdcor_spark.spark.session import open_session

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS / "guide.md", DOCS / "recipes.md", DOCS / "methods.md"]
# A block of code, and the output that is shown straight after it.
EXAMPLE = re.compile(
    r"```(?P<language>sh|python|toml)\n(?P<code>.*?)```\n(?:\n```text\n(?P<shown>.*?)```\n)?", re.DOTALL
)
# Wording and figures may change. The ids, the verdicts and the columns that are named may not.
FACT = re.compile(r"\[\w+:\w+\]|\b(?:healthy|alerted|accepted|order_id|customer_id|city|items|amount)\b")


def run_command(line: str) -> None:
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        with patch("sys.argv", arguments):
            runpy.run_path(str(DOCS.parent / arguments[0]), run_name="__main__")
    elif program == "sdcor":
        expected = 3 if "# exits with 3" in line else 0
        if (code := main([*arguments, "--quiet"])) != expected:
            sys.exit(f"This exited with {code}: {line}")
    else:
        sys.exit(f"This cannot be run: {line}")


def printed_by(language: str, code: str, names: dict[str, Any]) -> str:
    with redirect_stdout(io.StringIO()) as printed:
        if language == "python":
            exec(code, names)
        elif language == "toml":
            # Its first line is a comment that names the file.
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code, encoding="utf-8")
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_command(line)
    return printed.getvalue()


def run_page(page: Path, names: dict[str, Any], write: bool) -> None:
    def refreshed(example: re.Match) -> str:
        printed = printed_by(example["language"], example["code"], names)
        if example["shown"] is None:
            return example[0]
        missing = set(FACT.findall(example["shown"])) - set(FACT.findall(printed))
        if missing and not write:
            sys.exit(f"{page.name} shows {sorted(missing)}, but\n{example['code']}printed\n{printed}")
        return example.string[example.start() : example.start("shown")] + printed + "```\n"

    text = EXAMPLE.sub(refreshed, page.read_text(encoding="utf-8"))
    if write:
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write = "--write" in sys.argv
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        names = {"spark": open_session("local[2]")}
        for page in PAGES:
            run_page(page, names, write)
