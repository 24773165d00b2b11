"""Write api.md from the docstrings. With --check, fail if it is out of date instead."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import somlvq
import somlvq.report

STUDY = (
    "somlvq.study.split:split",
    "somlvq.study.train:train",
    "somlvq.study.testing:run_test",
    "somlvq.study.testing:retire",
    "somlvq.study.validate:validate",
    "somlvq.study.predict:predict",
    "somlvq.settings.study:load_settings",
    "somlvq.parallel:Workers",
    "somlvq.modelfile:Model",
    "somlvq.phantom:write_cohort",
)


def call(name: str, function: Any) -> str:
    """The signature without annotations, which the docstring says better."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception class has none
        return name
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def summary(function: Any) -> str:
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())


def entry(name: str, thing: Any) -> Iterator[str]:
    details = (inspect.getdoc(thing) or "").partition("\n\n")[2]
    yield f"### {name}\n\n{summary(thing)}\n"
    yield f"```text\n{call(name.rpartition('.')[2], thing)}\n\n{details}".rstrip() + "\n```\n"
    members = [
        f"- `{key if isinstance(member, property) else call(key, member)}`: {summary(member)}"
        for key in (vars(thing) if inspect.isclass(thing) else ())
        if not key.startswith(("_", "set_"))
        and (inspect.isroutine(member := getattr(thing, key)) or isinstance(member, property))
        and not hasattr(member, "attrname")
        and member.__doc__
    ]
    if members:
        yield "\n".join(members) + "\n"


def plots() -> Iterator[str]:
    for found in pkgutil.walk_packages(somlvq.report.__path__, "somlvq.report."):
        for name, function in inspect.getmembers(import_module(found.name), inspect.isfunction):
            if name.startswith("plot_") and function.__module__ == found.name:
                yield f"- `{found.name}.{call(name, function)}`: {summary(function)}"


def page() -> Iterator[str]:
    yield "# API\n\n`docs/write_api.py` writes this page from the docstrings.\n"
    yield "## `from somlvq import …`\n"
    for name in somlvq.__all__:
        yield from entry(name, getattr(somlvq, name))
    yield "## Studies\n"
    for name in STUDY:
        yield from entry(name.replace(":", "."), pkgutil.resolve_name(name))
    yield "## Plots\n\nEach draws on the matplotlib `ax` that it is given.\n"
    yield from plots()


if __name__ == "__main__":
    path, text = Path(__file__).with_name("api.md"), "\n".join(page()) + "\n"
    if "--check" not in sys.argv:
        path.write_text(text, "utf-8")
    elif path.read_text("utf-8") != text:
        sys.exit("docs/api.md is out of date. Run: python docs/write_api.py")
