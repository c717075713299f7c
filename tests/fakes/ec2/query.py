"""EC2's query protocol: numbered parameters, filters and pages in; XML out."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, TypeVar
from xml.sax.saxutils import escape

from ..cloud import Refusal

MAX_FILTER_VALUES = 200
MAX_TAGS = 50

T = TypeVar("T")
Form = dict[str, str]


def require(form: Form, name: str) -> str:
    if not form.get(name):
        raise Refusal("MissingParameter", f"The request must contain the parameter {name}")
    return form[name]


def invalid(name: str, value: object, why: str) -> Refusal:
    return Refusal("InvalidParameterValue", f"Value ({value}) for parameter {name} is invalid. {why}")


def integer(form: Form, name: str, least: int, most: int) -> int:
    text = require(form, name)
    if not (text.isdecimal() and least <= int(text) <= most):
        raise invalid(name, text, f"Expecting a whole number from {least} to {most}.")
    return int(text)


def members(form: Form, name: str, *fields: str) -> Iterator[str]:
    """Yields NAME.1, NAME.2 and so on, for as long as the form has one of their `fields`, or else the member itself."""
    for number in count(1):
        member = f"{name}.{number}"
        if member not in form and not any(f"{member}.{field}" in form for field in fields):
            return
        yield member


def values(form: Form, name: str) -> list[str]:
    found: list[str] = []
    while (value := form.get(f"{name}.{len(found) + 1}")) is not None:
        found.append(value)
    return found


def read_tags(form: Form, name: str) -> dict[str, str]:
    tags: dict[str, str] = {}
    while (key := form.get(f"{name}.{len(tags) + 1}.Key")) is not None:
        value = form.get(f"{name}.{len(tags) + 1}.Value", "")
        if key in tags:
            raise Refusal("InvalidParameterValue", f"Duplicate tag key '{key}' specified.")
        if not 1 <= len(key) <= 128 or key.lower().startswith("aws:"):
            raise invalid("key", key, "A tag key has 1 to 128 characters and does not start with 'aws:'.")
        if len(value) > 256:
            raise invalid("value", value, "A tag value has at most 256 characters.")
        tags[key] = value
    check_tag_count(tags)
    return tags


def check_tag_count(tags: Mapping[str, str]) -> None:
    if len(tags) > MAX_TAGS:
        raise Refusal("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")


@dataclass
class Filter:
    name: str
    exact: set[str]
    pattern: re.Pattern[str] | None = None  # For the values with wildcards.

    @classmethod
    def of(cls, name: str, wanted: list[str]) -> "Filter":
        special = [value for value in wanted if "*" in value or "?" in value or "\\" in value]
        if not special:
            return cls(name, set(wanted))
        wildcards = {"*": ".*", "?": ".?"}
        patterns = (
            "".join(wildcards.get(part) or re.escape(part[-1]) for part in re.findall(r"\\.|.", value, re.S))
            for value in special
        )
        return cls(name, set(wanted) - set(special), re.compile("|".join(patterns), re.S))

    def accepts(self, value: str | Iterable[str] | None) -> bool:
        if isinstance(value, str):
            return value in self.exact or bool(self.pattern and self.pattern.fullmatch(value))
        return value is not None and any(map(self.accepts, value))


def read_filters(form: Form, known: Iterable[str], tagged: bool = False) -> list[Filter]:
    wanted = [(form[f"{member}.Name"], values(form, f"{member}.Value")) for member in members(form, "Filter", "Name")]
    if sum(len(texts) for _, texts in wanted) > MAX_FILTER_VALUES:
        raise Refusal(
            "FilterLimitExceeded",
            f"The maximum number of filter values specified on a single call is {MAX_FILTER_VALUES}",
        )
    for name, texts in wanted:
        if name not in known and not (tagged and name.startswith("tag:")):
            raise Refusal("InvalidParameterValue", f"The filter '{name}' is invalid")
        if any(len(text) > 255 for text in texts):
            raise Refusal("FilterLimitExceeded", "The maximum length for a filter value is 255 characters")
    return [Filter.of(name, texts) for name, texts in wanted]


def page_start(form: Form) -> int:
    """Tokens hold characters that need encoding, as real ones do."""
    found = re.fullmatch(r"page\+/(\d+)==", form.get("NextToken", "page+/0=="))
    if not found:
        raise Refusal("InvalidPaginationToken", "The pagination token is not valid.")
    return int(found[1])


def take_page(items: Iterable[T], size: int | None, position: Callable[[T], int]) -> tuple[list[T], str]:
    """The first `size` items, and the nextToken element if there are more."""
    page = list(islice(items, None if size is None else size + 1))
    if size is None or len(page) <= size:
        return page, ""
    return page[:size], f"<nextToken>page+/{position(page[-1])}==</nextToken>"


def to_xml(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{to_xml(member)}</{name}>" for name, member in value.items())
    if isinstance(value, list):
        return "".join(f"<item>{to_xml(item)}</item>" for item in value)
    return str(value).lower() if isinstance(value, bool) else escape(str(value), {"\r": "&#xD;"})
