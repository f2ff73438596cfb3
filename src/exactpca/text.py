"""Users' text, made safe to print."""


def printable(value: object) -> str:
    """`value` as text, with control characters spelled out so that a terminal only shows them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
