"""The errors that users can mend themselves."""

_LONGEST_LINE = 800


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the cure."""

    def __str__(self) -> str:
        return one_line(super().__str__())


class Unreadable(Exception):
    """What is wrong with a table, for the reader that knows its name to raise as an InputError."""


def one_line(text: str) -> str:
    """Text that quotes outside input, made short and safe to show. The cure is at its end."""
    if len(text) > _LONGEST_LINE:
        text = f"{text[: _LONGEST_LINE // 2]}...{text[-_LONGEST_LINE // 2 :]}"
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
