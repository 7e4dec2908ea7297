"""Reads a Label Studio project's labelling configuration: which texts it shows, and which labels they can get."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from tfner.core.messages import UserError, quoted


class TextField(NamedTuple):
    """A <Text>, with the labels of every <Labels> that applies to it."""

    name: str
    field: str  # Of a task's data.
    labels: dict[str, tuple[str, str]]  # For each name of a label: its <Labels>, and what a result calls it.

    def content(self, data: Any) -> Any:
        """Returns the field's value, or None. A dot in the field's name leads into a nested object."""
        for key in [self.field] if isinstance(data, dict) and self.field in data else self.field.split("."):
            data = data.get(key) if isinstance(data, dict) else None
        return data

    def label_for(self, kind: str) -> tuple[str, str] | None:
        """Returns the control and label for one of the model's types. Case matters only between two candidates."""
        alike = (label for name, label in self.labels.items() if name.casefold() == kind.casefold())
        return self.labels.get(kind) or next(alike, None)


def read_config(config: Any) -> list[TextField]:
    """Returns the texts that can get labels. Raises `UserError` if there is none."""
    try:
        root = ElementTree.fromstring(config)
    except (ElementTree.ParseError, TypeError, ValueError):
        raise UserError("The project's labelling configuration is missing, or is not XML.") from None
    texts = []
    for text in _named(root, "text"):
        name = text.get("name", "")
        controls = [each for each in _named(root, "labels") if name in _items(each.get("toname", ""))]
        if not controls:
            continue
        field = re.fullmatch(r"\$([\w.]+)", text.get("value", "").strip())
        if not field or text.get("valuetype", "").lower() == "url":
            raise UserError(f'The <Text> {quoted(name)} must show one field of the task itself, as in value="$text".')
        texts.append(TextField(name, field[1], {key: label for each in controls for key, label in _labels(each)}))
    if not texts:
        raise UserError("The project has no <Labels> on a <Text>. Use the template Named Entity Recognition.")
    return texts


def _named(parent: ElementTree.Element, tag: str) -> list[ElementTree.Element]:
    """Returns the elements with this tag, and lowers their attributes' names, as Label Studio ignores case in both."""
    elements = [element for element in parent.iter() if element.tag.lower() == tag]
    for element in elements:
        element.attrib = {key.lower(): value for key, value in element.attrib.items()}
    return elements


def _labels(control: ElementTree.Element) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yields a label under its value, its alias and its `predicted_values`. A result holds any alias."""
    for label in _named(control, "label"):
        value = label.get("value", "")
        alias = label.get("alias", "")
        for name in filter(None, [value, alias, *_items(label.get("predicted_values", ""))]):
            yield name, (control.get("name", ""), alias or value)


def _items(attribute: str) -> list[str]:
    return [item.strip() for item in attribute.split(",")]
