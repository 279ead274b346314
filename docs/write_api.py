"""Write docs/api.md from the docstrings of what `bulkrna` exports: python docs/write_api.py."""

import inspect
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import docstring_parser

import bulkrna

PAGE = Path(__file__).with_name("api.md")
_OPENING = """# Python API

Everything here is `bulkrna.NAME`. An option of a job is also a flag (`test_size` is `--test-size`) and a \
key of `--config`. This page is written from the docstrings by `python docs/write_api.py`.
"""


def page() -> str:
    explained: dict[tuple[str, str], str] = {}
    # Jobs come first, and the one with most options leads, so that the others can refer to it.
    names = sorted(bulkrna.__all__, key=lambda name: (name[0].isupper(), name != "evaluate", name))
    return "\n".join([_OPENING, *(_entry(name, getattr(bulkrna, name), explained) for name in names)])


def _entry(name: str, exported: Any, explained: dict[tuple[str, str], str]) -> str:
    doc, defaults = _parsed(exported), _defaults(exported)
    lines, shared = [f"## {name}", "", f"`{name}{_call(exported)}`", "", _prose(doc), ""], {}
    rows = []
    for each in doc.params:
        meaning = " ".join(str(each.description).split()).replace("|", "\\|")
        if (first := explained.setdefault((each.arg_name, meaning), name)) != name:
            shared.setdefault(first, []).append(f"`{each.arg_name}`")
        else:
            kind = "attribute" if each.args[0] == "attribute" else defaults.get(each.arg_name, "")
            rows.append(f"| `{each.arg_name}` | {kind} | {meaning} |")
    if rows:
        lines += ["| Name | Default | Meaning |", "|---|---|---|", *rows, ""]
    for first, options in shared.items():
        lines += [f"As for [`{first}`](#{first.lower()}): {', '.join(options)}.", ""]
    members = vars(exported).items() if inspect.isclass(exported) else ()
    listed = [
        f"- `{member}{_call(value) if inspect.isfunction(value) else ''}`: {_parsed(value).short_description}"
        for member, value in members
        if not member.startswith("_") and hasattr(value, "__get__") and value.__doc__
    ]
    return "\n".join([*lines, *listed, *([""] if listed else [])])


def _parsed(documented: Any) -> docstring_parser.Docstring:
    return docstring_parser.parse(documented.__doc__ or "", docstring_parser.DocstringStyle.GOOGLE)


def _prose(doc: docstring_parser.Docstring) -> str:
    return " ".join(f"{doc.short_description} {doc.long_description or ''}".split())


def _parameters(exported: Any) -> list[inspect.Parameter]:
    if is_dataclass(exported) or (inspect.isclass(exported) and issubclass(exported, Exception | dict)):
        return []
    return [each for each in inspect.signature(exported).parameters.values() if each.name != "self"]


def _call(exported: Any) -> str:
    parameters = _parameters(exported)
    required = [
        each.name for each in parameters if each.default is each.empty and "VAR" not in each.kind.name
    ]
    return f"({', '.join([*required, *(['...'] if len(required) < len(parameters) else [])])})"


def _defaults(exported: Any) -> dict[str, str]:
    return {
        each.name: f"`{each.default!r}`" for each in _parameters(exported) if each.default is not each.empty
    }


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
