"""A file's text as a model sees it, and the way back to bytes.

A model sees neither a byte-order mark nor the kind of a line end, so it cannot be asked to keep
them. They are taken off for reading, and put back for writing.
"""

import codecs
import difflib
import re
from collections import Counter

_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    # The mark of UTF-32 starts with that of UTF-16, so it must be tried first.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}
_LINE_END = re.compile(r"(?<!\r)\r*\n")


def with_plain_line_ends(text: str) -> str:
    """The text with LF in place of CRLF."""
    return _LINE_END.sub("\n", text)


class TextFile:
    """The stored bytes of a file, decoded."""

    def __init__(self, data: bytes) -> None:
        self.mark = next(mark for mark in _ENCODINGS if data.startswith(mark))
        self._encoding = _ENCODINGS[self.mark]
        body = data.removeprefix(self.mark)
        decoded = body.decode(self._encoding, errors="replace")
        self._line_ends: list[str] = _LINE_END.findall(decoded)

        self.text = with_plain_line_ends(decoded)
        self.is_binary = "\0" in decoded
        self.is_exact = not self.is_binary and decoded.encode(self._encoding) == body
        """Whether `text` stands for every byte. If not, a rewrite would lose some."""

    @property
    def has_mixed_line_ends(self) -> bool:
        return len(set(self._line_ends)) > 1

    def encode(self, text: str) -> bytes:
        """The bytes of a new `text`, with this file's mark, encoding and line ends."""
        return self.encode_verbatim(self._with_stored_line_ends(text))

    def encode_verbatim(self, text: str) -> bytes:
        """The same, for a text whose line ends are meant as they are."""
        if self.mark and not self.text.startswith("\ufeff"):
            text = text.removeprefix("\ufeff")
        return self.mark + text.encode(self._encoding)

    def _with_stored_line_ends(self, text: str) -> str:
        """A line that has not changed keeps its end, and the others get the file's usual one."""
        if not self._line_ends:
            return text
        usual = Counter(self._line_ends).most_common(1)[0][0]
        if not self.has_mixed_line_ends:
            return text.replace("\n", usual)

        old_lines = self.text.split("\n")[:-1]
        *new_lines, unended = text.split("\n")
        ends = [usual] * len(new_lines)
        matcher = difflib.SequenceMatcher(None, old_lines, new_lines)
        for _, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
            if old_stop - old_start == new_stop - new_start:
                ends[new_start:new_stop] = self._line_ends[old_start:old_stop]
        return "".join(line + end for line, end in zip(new_lines, ends, strict=True)) + unended
