"""What a slide's file name says: its stain, and the section that it shows."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

_EXTENSION = re.compile(
    r"(\.ome)?\.(ndpi|mrxs|svs|tiff?|png|jpe?g|dcm|zip|scn|bif|czi|vms|vmu|svslide)$", re.IGNORECASE
)
# Hamamatsu's software ends a name with the time of the scan, which the two scans of a section never share.
_SCAN_TIME = re.compile(r"[ _-]*\d{4}-\d\d-\d\d[ _T]\d\d[.:_-]\d\d[.:_-]\d\d")
_PHH3 = r"(?i:(?:anti[ _-]?)?phh[ _-]?3)|(?<![^\W\d_])(?i:ph3|ihc)(?![^\W\d_])"
_HE = r"(?<![^\W\d_])(?i:h[ _]?(?:&|\+|and|n)[ _]?e|h[_-]?e)(?![^\W\d_])|(?<=[a-z])HE(?![^\W\d_])"
_STAIN = re.compile(rf"(?P<phh3>{_PHH3})|(?P<he>{_HE})")


@dataclass(frozen=True)
class Reading:
    stain: Literal["he", "phh3"] | None
    # The folders and the file's name, without the stain. Parts that said nothing else are left out.
    parts: tuple[str, ...]


def without_extension(name: str) -> str:
    return _EXTENSION.sub("", name)


def folded(name: str) -> str:
    """Without what a person cannot see or does not heed: the kind of space, of accent and of slash, and letter case."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).replace("\\", "/")


def read_name(name: str) -> Reading:
    """The last stain that is named counts, so a file's own name overrules its folder's."""
    text = _SCAN_TIME.sub("", without_extension(name))
    stains = list(_STAIN.finditer(text))
    parts = [re.sub(r"([ _-])[ _-]+", r"\1", _STAIN.sub("", part).replace("()", "")) for part in text.split("/")]
    kept = tuple(filter(None, (part.strip(" _-.,") for part in parts)))
    return Reading(None if not stains else "phh3" if stains[-1]["phh3"] else "he", kept)


@lru_cache(maxsize=10_000)
def natural(text: str) -> tuple[str, ...]:
    """Equal for names that differ in separators, letter case or leading zeros, and in order for “2” and “10”."""
    return tuple(
        word.lstrip("0").zfill(20) if word.isdigit() else word for word in re.findall(r"\d+|[^\W\d_]+", folded(text))
    )
