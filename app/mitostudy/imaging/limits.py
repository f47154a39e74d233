"""The stated limits on sizes and resolutions."""

from mitostudy.imaging.errors import SlideTooLarge

MIN_MPP = 0.05
MAX_MPP = 10.0

MAX_SLIDE_SIDE = 1_000_000
MAX_SLIDE_PIXELS = 200_000_000_000
MAX_FRAME_PIXELS = 10_000_000_000
MAX_DECODED_BYTES = 400_000_000  # of what must be decoded in one piece: a PNG, a JPEG, a TIFF's strip
MAX_TILE_BYTES = 70_000_000  # of a TIFF's tile, of which several are held at once
MAX_READ_PIXELS = 100_000_000  # of one array handed to a caller

MAX_ZIP_FILES = 10_000
MAX_ZIP_BYTES = 50_000_000_000
MAX_ZIP_RATIO = 100


def is_plausible_mpp(mpp: float | None) -> bool:
    """Whether a microscope could have this µm/px. Files often hold 0, or a printing default such as 352.8 (72 dpi)."""
    return mpp is not None and MIN_MPP <= mpp <= MAX_MPP


def check_slide_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SLIDE_SIDE or width * height > MAX_SLIDE_PIXELS:
        raise SlideTooLarge(
            f"The slide is {width:,} × {height:,} pixels. The limit is {MAX_SLIDE_SIDE:,} on a side "
            f"and {MAX_SLIDE_PIXELS // 10**9} gigapixels in all."
        )


def check_frame_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise SlideTooLarge(
            f"The case would be {width:,} × {height:,} pixels. The limit is {MAX_FRAME_PIXELS // 10**9} gigapixels. "
            "Choose a region of the slide."
        )


def check_decoded_size(size: int, limit: int = MAX_DECODED_BYTES) -> None:
    if size > limit:
        raise SlideTooLarge(
            f"The image would have to be decoded in pieces of {size // 10**6:,} MB, and the limit is "
            f"{limit // 10**6} MB. Save it as a TIFF with small tiles."
        )
