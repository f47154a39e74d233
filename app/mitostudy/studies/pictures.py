"""Pictures in a study's instructions."""

import hashlib
import io
import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.errors import InputError
from mitostudy.studies.tables import Picture, Study

LARGEST_FILE = 10 * 2**20
MOST_PIXELS = 40_000_000
LONGEST_SIDE = 1600
ADDRESS = re.compile(r"/pictures/([0-9a-f]{32})")


def _cleaned(content: bytes) -> bytes:
    """Encoded afresh, which leaves the file's metadata behind."""
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "WEBP"]) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise InputError(f"A picture may have at most {MOST_PIXELS // 10**6} megapixels.", "file") from None
    except OSError, SyntaxError, ValueError:
        raise InputError("This is not a PNG, JPEG or WebP picture, or it is damaged.", "file") from None
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    encoded = io.BytesIO()
    upright.save(encoded, "WEBP", quality=92, icc_profile=upright.info.get("icc_profile"))
    return encoded.getvalue()


def add(db: Session, study: Study, content: bytes) -> str:
    """Store a picture, and give the address by which Markdown shows it."""
    webp = _cleaned(content)
    digest = hashlib.sha256(webp).hexdigest()[:32]
    db.merge(Picture(digest=digest, study_id=study.id, webp=webp))
    return f"/pictures/{digest}"


def in_use(db: Session, study: Study) -> dict[str, bytes]:
    """The pictures that the protocol's texts show, by address."""
    digests = ADDRESS.findall(" ".join([study.consent, *(phase.instructions for phase in study.phases)]))
    pictures = db.scalars(select(Picture).where(Picture.study_id == study.id, Picture.digest.in_(digests)))
    return {f"/pictures/{picture.digest}": picture.webp for picture in pictures}
