"""Every public name, signature and flag. `python tests/test_public_surface.py` prints them."""

import ast
import dataclasses
import inspect
from pathlib import Path

import typer

import icpath
from icpath.cli.main import COMMANDS, app
from icpath.model.records import Change
from icpath.model.terms import Term
from icpath.review.audit.constraint_cost import Price

# What the library's other folders ask of a term. They can have no underscore, but the manual calls them private.
TERM_SEAM = {*vars(Term), "summary"} - {"features", "text"}


def signature(function):
    own = inspect.signature(function)
    return own.replace(
        parameters=[each.replace(annotation=each.empty) for each in own.parameters.values()],
        return_annotation=own.empty,
    )


def surface():
    for name in icpath.__all__:
        value = getattr(icpath, name)
        is_result = name in (
            "Audit",
            "Comparison",
            "Monitoring",
            "Validation",
            "RuleModel",
            "Solution",
            "Step",
            "Rule",
            "Ramp",
            "Condition",
        )  # never built by users
        yield (
            name
            if is_result or (isinstance(value, type) and issubclass(value, Exception))
            else f"{name}{signature(value)}"
        )
    for value in (*(getattr(icpath, name) for name in icpath.__all__), Change, Price):
        if not isinstance(value, type):
            continue
        members = {
            name: each
            for base in value.__mro__[::-1]
            if base.__module__.startswith("icpath")
            for name, each in vars(base).items()
        }
        members |= (
            dict.fromkeys(field.name for field in dataclasses.fields(value)) if dataclasses.is_dataclass(value) else {}
        )
        if hasattr(value, "fit"):  # an estimator's options are in its signature
            members = {name: each for name, each in members.items() if name not in value().get_params()}
        if issubclass(value, Term):
            members = {name: each for name, each in members.items() if name not in TERM_SEAM}
        for name in sorted(members):
            if not name.startswith("_") and not name.endswith("_request"):  # those are scikit-learn's
                member = getattr(value, name, None)
                yield f"{value.__name__}.{name}{signature(member) if inspect.isfunction(member) else ''}"
    for name, command in typer.main.get_command(app(COMMANDS)).commands.items():
        for each in command.params:
            spelling = " ".join([*each.opts, *each.secondary_opts]) if each.opts[0].startswith("-") else each.metavar
            yield f"icpath {name} {spelling}" + (
                "" if each.required or each.default in (None, False) else f" = {each.default!r}"
            )


def test_the_public_surface_is_as_pinned():
    assert list(surface()) == Path(__file__).with_name("public_surface.txt").read_text().splitlines()


def test_type_checkers_see_the_same_names():
    tree = ast.parse(Path(icpath.__file__).read_text())
    assert sorted(
        name.asname for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for name in node.names
    ) == sorted([*icpath.__all__, "__version__"])


if __name__ == "__main__":
    print(*surface(), sep="\n")
