"""Writes docs/reference.md from the public headers and the Python package. With `-`, prints it."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A comment on lines of its own documents what follows it, up to the next empty line.
DOCUMENTED = re.compile(r"^/\*\*(.*?)\*/\n(?://[^\n]*\n)?", re.DOTALL | re.MULTILINE)
# Names that end in an underscore are the macros' own machinery.
PRIVATE = re.compile(
    r"^#(?!define)|^#define (\w+_\b|\w+_H(PP)?$)|\w_;$|^//|^namespace|^} // namespace"
)
LEFT_OUT = re.compile(
    r"^#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM\n#define.*?^#endif\n"
    r"|^#ifdef __cplusplus\n.*?^#(?:else|endif)\n|^/\*(?!\*).*?\*/\n",
    re.DOTALL | re.MULTILINE,
)


def prose(comment: str) -> str:
    return re.sub(r"^ \* ?", "", comment, flags=re.MULTILINE).strip()


def unmarked(function: str) -> str:
    return function.removeprefix("WEIR_API ").replace("\n" + " " * len("WEIR_API "), "\n")


def declarations(text: str) -> str:
    """The public lines, less the bodies of macros and inline functions."""
    text = re.sub(r"^(#define \w+\([^)]*\))(?:.*\\\n)*.*", r"\1", text, flags=re.MULTILINE)
    text = re.sub(r"\\\n", "", text)
    text = re.sub(r"^static inline (.*?) \{\n.*?^\}", r"\1;", text, flags=re.DOTALL | re.MULTILINE)
    text = re.sub(r"WEIR_API [^;]*;", lambda found: unmarked(found[0]), text)
    lines = [line for line in text.splitlines() if not PRIVATE.search(line)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def describe_header(path: Path) -> Iterator[str]:
    yield f"## {path.relative_to(ROOT / 'include')}"
    _, *parts = DOCUMENTED.split(LEFT_OUT.sub("", path.read_text()))
    for comment, text in zip(parts[::2], parts[1::2], strict=True):
        code = declarations(text)
        if path.suffix == ".hpp":
            code = "\n".join(
                re.findall(r"^(?:template|class|using).*?(?= \{|$)", code, re.MULTILINE)
            )
        if code or comment is parts[0]:
            yield prose(comment)
        if code:
            yield f"```h\n{code}\n```"


def describe_python(body: list[ast.stmt], owner: str) -> Iterator[str]:
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name.startswith("_"):
            continue
        text = ast.get_docstring(node)
        if text and isinstance(node, ast.FunctionDef):
            result = ast.unparse(node.returns) if node.returns else ""
            yield f"**`{owner}.{node.name}({ast.unparse(node.args)}) -> {result}`**\n\n{text}"
        elif text:
            yield f"**`class {owner}.{node.name}`**\n\n{text}"
            yield from describe_python(node.body, node.name)


def reference() -> str:
    parts = [
        "# Reference",
        "`docs/reference.py` writes this page from the headers. Programs call the macros; the "
        "`_sized`,\n`_tagged` and `_untyped` functions under them are for other languages.",
    ]
    headers = sorted(
        (ROOT / "include/weir").rglob("*.h*"), key=lambda p: (p.suffix, p.with_suffix(""))
    )
    for header in headers:
        parts += describe_header(header)
    parts.append("## Python")
    for name in ["__init__", "_pool", "_sharing"]:
        parts += describe_python(
            ast.parse((ROOT / f"python/weir/{name}.py").read_text()).body, "weir"
        )
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] == ["-"]:
        print(reference(), end="")
    else:
        (ROOT / "docs/reference.md").write_text(reference())
