"""Keeping a user's text as text in a script."""

import os


def quote(*words: str | os.PathLike[str]) -> str:
    """The words as literal arguments of a command: `f"grep -F -- {quote(text)} /logs/*"`.

    Put the result where a word goes, not inside other quotes. Every word is quoted, so none is
    taken for a keyword or an assignment.
    """
    texts = [os.fspath(word) for word in words]
    if any("\0" in text for text in texts):
        raise ValueError("an argument cannot hold a NUL character")
    return " ".join("'" + text.replace("'", r"'\''") + "'" for text in texts)
