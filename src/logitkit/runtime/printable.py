"""Keeping users' text inert in a terminal."""


def plain(text: object) -> str:
    """The text with control characters spelled out, so that a terminal only shows it."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
