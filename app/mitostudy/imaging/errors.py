"""Why a slide cannot be used. No message holds a path, so each can be shown to an organiser as it is."""

from mitostudy.errors import InputError


class SlideError(InputError):
    """The slide cannot be used."""


class UnsupportedSlide(SlideError):
    """It is not an image, or not a kind that can be read as one picture."""


class DamagedSlide(SlideError):
    """It is cut short, corrupt, or lacks one of its files."""


class SlideTooLarge(SlideError):
    """It is past one of the stated limits."""
