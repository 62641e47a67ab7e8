"""Opening untrusted picture files, for every scheme and carrier."""

import io
import warnings

from PIL import Image, ImageOps

from kofn.common.errors import InputError

MAX_PIXELS = 64_000_000
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM")


def peek(data: bytes) -> Image.Image | None:
    """A picture with its format, mode and size read but nothing decoded; None if the bytes are no picture."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(io.BytesIO(data), formats=FORMATS)
    except Exception:  # noqa: BLE001 (decoders raise many kinds of error on hostile bytes)
        return None


def decode(data: bytes, what: str = "the picture") -> Image.Image:
    """A picture's first frame, upright. Raises InputError, which calls the file `what`."""
    picture = peek(data)
    if picture is None:
        raise InputError(f"{what} is not a picture in a format that kofn reads")
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(f"{what} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        with warnings.catch_warnings(action="ignore"):
            ImageOps.exif_transpose(picture, in_place=True)
    except Exception as error:
        raise InputError(f"{what} is damaged: {error}") from error
    return picture


def flatten(picture: Image.Image, mode: str = "RGB") -> Image.Image:
    """The picture as a viewer shows it on white, in 8-bit "RGB" or "L"."""
    if picture.mode.startswith("I;16"):
        picture = picture.convert("I").point(lambda value: value * (1 / 257) + 0.5).convert("L")
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == mode else picture.convert(mode)


def png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
