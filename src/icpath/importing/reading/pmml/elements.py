"""A document's elements, each of which knows its line."""

import contextlib
import math
from collections.abc import Collection
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from icpath.errors import InputError, listed
from icpath.importing.reading.cells import Cell

_LINE = "on line"  # no attribute can have this name
_MOST_DEPTH = 200


def parsed(raw: bytes) -> Element:
    """Without namespaces. Only a DOCTYPE can declare an entity, and the parser stops where one begins."""
    builder, parser = TreeBuilder(), expat.ParserCreate(namespace_separator=" ")
    open_elements: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) == _MOST_DEPTH:
            raise InputError(f"its elements are nested more than {_MOST_DEPTH} deep")
        open_elements.append(builder.start(tag.split()[-1], attributes | {_LINE: str(parser.CurrentLineNumber)}))

    def end(_: str) -> None:
        builder.end(open_elements.pop().tag)

    def refuse(*_: object) -> NoReturn:
        raise InputError("it has a DOCTYPE, which PMML does not need, and whose entities are never resolved")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    try:
        parser.Parse(raw, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"It cannot be read as XML: {error}.") from None
    return builder.close()


def cell(element: Element, text: str = "") -> Cell:
    return Cell(f"the {element.tag} on line {element.get(_LINE)}", text, ".")


def unheld(element: Element, what: str) -> InputError:
    return cell(element).error(f"{what}, which an imported card cannot hold.")


def children(element: Element) -> list[Element]:
    return [each for each in element if each.tag != "Extension"]


def required(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise cell(element).error(f"lacks its {name}.")
    return element.attrib[name]


def choice(element: Element, name: str, choices: Collection[str], default: str | None = None) -> str:
    found = required(element, name) if default is None else element.get(name, default)
    if found not in choices:
        raise cell(element).error(f"has the {name} {found!r}, but only {listed(choices, 10)} can be imported.")
    return found


def number(element: Element, name: str, default: float | None = None) -> float:
    text = required(element, name) if default is None else element.get(name, default)
    with contextlib.suppress(ValueError):
        if not math.isnan(found := float(text)):
            return found
    raise cell(element).error(f"has the {name} {text!r}, which is not a number.")


def own_extension(element: Element, name: str) -> Element | None:
    """In which our own export says what PMML has no place for."""
    return element.find(f"Extension[@extender='icpath'][@name='{name}']")
