"""Text for people: users' own made safe to print, and counts in words."""


def printable(value: object) -> str:
    """`value` as text, with control characters spelled out so that a terminal only shows them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
