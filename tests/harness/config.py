"""Writes drover's configuration from Python values."""

import json


def merged(base, changes):
    """Lays changes over base, group by group. None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            below = result.get(key)
            result[key] = merged(below if isinstance(below, dict) else {}, value)
        else:
            result[key] = value
    return result


def render(group, indent=""):
    return "".join(f"{indent}{key} = {_value(value, indent)};\n" for key, value in group.items())


def _value(value, indent):
    if isinstance(value, dict):
        return "{\n" + render(value, indent + "  ") + indent + "}"
    if isinstance(value, list):
        items = ", ".join(_value(item, indent) for item in value)
        return f"( {items} )" if any(isinstance(item, dict | list) for item in value) else f"[ {items} ]"
    return json.dumps(value, ensure_ascii=False)
