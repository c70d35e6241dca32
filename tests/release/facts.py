"""A surface is a set of facts, each one line of text. Later code may add facts, and must keep every one.

The exception is `X requires Y`. Later code may drop such a fact, and must not add one to an X that exists.
"""

import json
import re

# These may be whole in one run and fractional in the next.
_MEASURE = re.compile(r"second|rate$|_per_|median|lowest|highest|record_bytes|figures\.")


def broken(pinned, present):
    """A line for each way in which `present` would break a program that relies on `pinned`."""
    present = present | {re.sub(r" is an integer$", " is a number", fact) for fact in present}
    lost = [f"No longer true: {fact}" for fact in pinned - present if " requires " not in fact]
    demanded = [
        f"New demand: {fact}"
        for fact in present - pinned
        if " requires " in fact and f"{fact.partition(' requires ')[0]} exists" in pinned
    ]
    return sorted(lost + demanded)


def shape(path, value, exact=(), unsteady=()):
    """The type of `value` and of everything in it. A list's items share the path `list[]`.

    Paths that end with one of `exact` give their value too. Those that end with one of `unsteady` depend on
    timing, and give only their presence.
    """
    if path.endswith(unsteady):
        yield f"{path} is present"
        return
    yield f"{path} is {_type_of(path, value)}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from shape(f"{path}.{key}", item, exact, unsteady)
    elif isinstance(value, list):
        for item in value:
            yield from shape(f"{path}[]", item, exact, unsteady)
    elif path.endswith(exact):
        yield f"{path} = {json.dumps(value)}"


def leaves(tree, path=()):
    """The keys that lead to each value of nested dicts, and that value."""
    for key, value in tree.items():
        if value and isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _type_of(path, value):
    if type(value) is int and not _MEASURE.search(path):
        return "an integer"
    names = {dict: "an object", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}
    return names.get(type(value), "a number")
