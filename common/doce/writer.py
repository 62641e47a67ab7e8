"""Embedding a part in a cover: quantise each block, read it back through a real JPEG, and retry where that fails."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kofn.common.doce import blocks, frame, reader
from kofn.common.doce.correction import Bytes
from kofn.common.doce.modes import Floats, Lattice, Mode
from kofn.common.errors import BadShareError, InputError

_LUMA = np.array([19595, 38470, 7471], np.float32) / 65536  # libjpeg's own weights, which float32 holds exactly.
_MARGINS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 26, 32, 40, 48, 56, 64)
"""How far a block's colours are pulled in from black and white at each attempt, so that its pattern does not clip."""
_TOLERANCE = 0.97
"""How far a coefficient may read from its lattice point. Every mode has a slack of 1."""
_ATTEMPTS = 3

Flags = NDArray[np.bool_]


class Cover(NamedTuple):
    planes: Sequence[Bytes]
    """Grey, or red, green and blue."""
    profile: bytes | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.planes[0].shape[1], self.planes[0].shape[0]


def embed(cover: Cover, part: bytes, mode: Mode) -> bytes:
    """A JPEG from whose very bytes the part has been read back. The part must fit."""
    # The photo's other coefficients are kept finer when the part itself takes most of the allowance for noise.
    rest = 1 if 2 * frame.blocks_needed(len(part), mode) > blocks.count(cover.size) else 2
    tables = [[mode.lattice.steps.get(place, rest) for place in range(64)], [rest] * 64]
    for _ in range(_ATTEMPTS):
        planes = [plane.copy() for plane in cover.planes]
        for start, lattice, data in (
            (0, mode.label, frame.label(mode, len(part))),
            (frame.LABEL_BLOCKS, mode.lattice, frame.body(part, mode)),
        ):
            for run, places in blocks.batches(planes[0], start, start + len(data)):
                source = np.stack([blocks.take(plane, places) for plane in planes])
                for plane, marked in zip(planes, _mark(source, data[run], lattice, mode, tables), strict=True):
                    blocks.put(plane, places, marked)
        photo = _jpeg(planes, qtables=tables[: len(planes)], icc_profile=cover.profile)
        try:
            if reader.extract(photo) == part:
                return photo
        except BadShareError:
            continue
    raise InputError("the share does not read back from this cover; choose another photo")


def luma_of(colours: Floats) -> Floats:
    """The luminance that libjpeg will compute. The first axis is the channel."""
    if len(colours) == 1:
        return colours.reshape(colours.shape[1:])
    luma: Floats = np.floor(_LUMA @ colours.reshape(3, -1) + 0.5).reshape(colours.shape[1:])
    return luma


def _mark(source: Bytes, data: Bytes, lattice: Lattice, mode: Mode, tables: list[list[int]]) -> Bytes:
    """Blocks (channel, block, pixel) changed to spell the data. The rare one that never does is left to the code."""
    marked = np.empty_like(source)
    pending = np.arange(len(data))
    random = np.random.default_rng()
    for margin in _MARGINS:
        colours = source.take(pending, axis=1).clip(margin, 255 - margin).astype(np.float32)
        luma = luma_of(colours)
        coefficients = lattice.measure(luma)
        # A retry also shakes the block a little, since rounding to whole pixels alone can spoil the finest steps.
        shake = (random.random(coefficients.shape, np.float32) - 0.5) / 2 if margin else 0
        points = lattice.nearest(coefficients + shake, data[pending])
        lift = random.uniform(-0.25, 0.25) if margin else 0
        colours = _relit(colours, luma, np.rint(luma + lattice.pattern(points - coefficients) + lift))
        marked[:, pending] = attempt = colours.astype(np.uint8)
        luma = luma_of(colours)
        good = _close(lattice, luma, points)
        doubtful = good & _may_clip(attempt) if mode.quality else good.copy()
        if doubtful.any():
            tried = attempt[:, doubtful] if mode.quality else luma[None, doubtful].astype(np.uint8)
            good[doubtful] = _reads_back(tried, points[doubtful], lattice, mode, tables)
        pending = pending[~good]
        if not len(pending):
            break
    return marked


def _relit(colours: Floats, luma: Floats, wanted: Floats) -> Floats:
    """Move all channels alike to the wanted luminance. Where one clips, the others make up for it."""
    colours = (colours + (wanted - luma)).clip(0, 255)
    if len(colours) > 1:
        flat, goal = colours.reshape(3, -1), wanted.ravel()
        short = np.flatnonzero(luma_of(flat) != goal)
        pixels, goal = flat.take(short, axis=1), goal[short]
        for _ in range(2):
            pixels = (pixels + (goal - luma_of(pixels))).clip(0, 255)
        flat[:, short] = pixels
    return colours


def _may_clip(marked: Bytes) -> Flags:
    """Which blocks JPEG's ringing could take to black or white. In the others, coarse steps need no trial."""
    low, high = marked.min(axis=0).min(axis=1), marked.max(axis=0).max(axis=1)
    near: Flags = np.minimum(low, 255 - high) < 6 + (high - low) // 4
    return near


def _close(lattice: Lattice, luma: Floats | Bytes, points: Floats) -> Flags:
    return np.asarray((np.abs(lattice.measure(luma) - points) < _TOLERANCE / lattice.sizes).all(axis=1))


def _reads_back(marked: Bytes, points: Floats, lattice: Lattice, mode: Mode, tables: list[list[int]]) -> Flags:
    """Which blocks survive what the mode promises. JPEG codes each block alone, so a column of them is a fair trial."""
    column = _jpeg([channel.reshape(-1, 8) for channel in marked], qtables=tables[: len(marked)])
    seen = np.asarray(Image.open(io.BytesIO(column), formats=["JPEG"]).convert("L"))
    good = _close(lattice, seen.reshape(-1, 64), points)
    if mode.quality:
        again = np.asarray(Image.open(io.BytesIO(_jpeg([seen], quality=mode.quality)), formats=["JPEG"]))
        good &= (np.rint(lattice.measure(again.reshape(-1, 64))) == points).all(axis=1)
    return good


def _jpeg(planes: Sequence[Bytes], **options: Any) -> bytes:
    bands = [Image.fromarray(plane) for plane in planes]
    file = io.BytesIO()
    (Image.merge("RGB", bands) if len(bands) > 1 else bands[0]).save(file, "JPEG", subsampling=0, **options)
    return file.getvalue()
