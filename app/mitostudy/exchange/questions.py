"""What a file leaves open is asked, never guessed."""

from collections.abc import Mapping

from mitostudy.errors import InputError

Answers = Mapping[str, str]
"""By `Question.key`. Plain text, so that they can be kept as JSON. `formats.read` lists the keys."""

EACH_CREATOR = "*"
"""The answer to `rater` that keeps the name in each row."""


class Question(InputError):
    """Show `message` and `choices`, then read the file again with `answers={**answers, question.key: choice}`."""

    def __init__(self, message: str, key: str, choices: Mapping[str, str], *, takes_text: bool = False) -> None:
        super().__init__(message, key)
        self.key = key
        self.choices = choices
        """Each possible answer, and the words to offer it with."""
        self.takes_text = takes_text
        """Whether any other text, such as a name, is an answer too."""
