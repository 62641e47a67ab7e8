"""Simulated poor photos, for judging the SRCNN and paper shares.

Nothing here is shared with the training patches, which know no lens or motion blur, perspective,
uneven light, Lanczos shrinking or JPEG.
"""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.signal import fftconvolve


class Shot(NamedTuple):
    """Lengths are in modules."""

    pitch: float
    """The photo's pixels a module."""
    defocus: float = 0
    """The radius of the lens's disc of blur."""
    shake: float = 0
    """The length of a straight motion blur."""
    turn: float = 10
    """The most degrees that the page is turned by."""
    quality: int = 70


def photograph(page: Image.Image, page_pitch: float, shot: Shot, random: np.random.Generator) -> bytes:
    """A JPEG of a grey page that has `page_pitch` pixels a module, lying on a darker table."""
    turned = page.rotate(random.uniform(-shot.turn, shot.turn), Image.Resampling.BILINEAR, True, fillcolor=170)
    (width, height), (across, down) = turned.size, random.uniform(0, 0.06, 2)
    tilt = (1 + across, 0, 0, 0, 1 + down, 0, across / width, down / height)
    tilted = turned.transform(turned.size, Image.Transform.PERSPECTIVE, tilt, Image.Resampling.BILINEAR, fillcolor=170)
    light = np.asarray(tilted, np.float32) - 170
    if shot.defocus or shot.shake:
        light = fftconvolve(light, _kernel(shot.defocus * page_pitch, shot.shake * page_pitch, random), "same")
    size = round(width * shot.pitch / page_pitch), round(height * shot.pitch / page_pitch)
    light = np.asarray(Image.fromarray(light + 170).resize(size, Image.Resampling.LANCZOS))
    shade = np.linspace(random.uniform(0.75, 1), random.uniform(0.75, 1), size[0])
    grey = (30 + 0.8 * light) * shade + random.normal(0, 3, light.shape)
    file = io.BytesIO()
    Image.fromarray(grey.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=shot.quality)
    return file.getvalue()


def _kernel(radius: float, length: float, random: np.random.Generator) -> NDArray[np.float32]:
    """A disc, dragged along a line in a random direction."""
    reach, angle = int(radius + length / 2) + 2, random.uniform(0, np.pi)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    steps = np.linspace(-length / 2, length / 2, 25)[:, None, None]
    distance = np.hypot(x - steps * np.cos(angle), y - steps * np.sin(angle))
    kernel: NDArray[np.float32] = (max(radius, 0.5) + 0.5 - distance).clip(0, 1).sum(0).astype(np.float32)
    kernel /= kernel.sum()
    return kernel
