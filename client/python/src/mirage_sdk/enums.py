"""The API's enums as lower-case words."""

from typing import Any

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


def _prefix(enum: EnumTypeWrapper) -> str:
    return enum.Name(0).removesuffix("UNSPECIFIED")


def to_word(enum: EnumTypeWrapper, number: int) -> Any:
    """The word for a value. One that a newer server added is "unknown"."""
    if number not in enum.DESCRIPTOR.values_by_number:
        return "unknown"
    return enum.Name(number).removeprefix(_prefix(enum)).lower()


def from_word(enum: EnumTypeWrapper, word: str | None) -> str | None:
    """The name of the value that a word stands for, as a message's constructor takes it."""
    if word is None:
        return None
    words = [to_word(enum, number) for number in enum.values() if number]
    if word not in words:
        raise ValueError(f"{word!r} is not one of {', '.join(words)}")
    return _prefix(enum) + word.upper()
