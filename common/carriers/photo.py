"""The photo carrier: a part inside an ordinary JPEG, by DOCE."""

from collections.abc import Iterator, Sequence
from math import inf

from kofn.common.carriers import Found, Offered, pictures
from kofn.common.core.pipeline import in_order
from kofn.common.core.share import Part
from kofn.common.doce import covers, reader, writer
from kofn.common.doce.modes import MODES, Mode
from kofn.common.errors import BadShareError, InputError
from kofn.common.options import CombineOptions, SplitOptions
from kofn.common.report import Report

MAX_TOTAL_PIXELS = 1_000_000_000
"""The limit on all the photos of one split together, which are held in memory."""


def wrap(parts: Sequence[bytes], options: SplitOptions, report: Report) -> list[bytes]:
    length = max(map(len, parts))
    if length > covers.MAX_PART:
        raise InputError(
            f"a share of {length:,} bytes is over the limit of {covers.MAX_PART >> 20} MiB for a photo; "
            "raise -k, or use plain share files"
        )
    files = (options.covers or covers.samples())[: len(parts)]
    limit = covers.MAX_ENLARGEMENT if options.covers else inf
    names = ["the cover"] if len(files) == 1 else [f"cover {place + 1}" for place in range(len(files))]
    users = [range(place, len(parts), len(files)) for place in range(len(files))]
    _check_sizes(files, names, users, length, limit)
    if not options.covers:
        report.note("No --cover was given, so the shares are in sample photos that anyone can recognise.")
    modes: dict[int, Mode] = {}

    def jobs() -> Iterator[tuple[int, writer.Cover]]:
        for file, name, places in zip(files, names, users, strict=True):
            cover = covers.prepare(file, name)
            mode, size = covers.plan(cover.size, length, name, limit)
            if size != cover.size:
                sizes = "{:,} x {:,} to {:,} x {:,}".format(*cover.size, *size)
                report.note(f"{name.capitalize()} was enlarged from {sizes} pixels to hold its share.")
                cover = covers.resized(cover, size)
            modes.update(dict.fromkeys(places, mode))
            yield from ((place, cover) for place in places)

    def embed(job: tuple[int, writer.Cover]) -> tuple[int, bytes]:
        place, cover = job
        return place, writer.embed(cover, parts[place], modes[place])

    photos = dict(in_order(embed, jobs(), depth=2))
    _tell_modes(modes, report)
    return [photos[place] for place in range(len(parts))]


def _check_sizes(files: Sequence[bytes], names: list[str], users: list[range], length: int, limit: float) -> None:
    """Refuse what will not fit before any cover is decoded."""
    total = 0
    for file, name, places in zip(files, names, users, strict=True):
        picture = pictures.header(file, name)
        pictures.check_size(picture, name)
        width, height = covers.plan(picture.size, length, name, limit)[1]
        total += width * height * len(places)
    if total > MAX_TOTAL_PIXELS:
        raise InputError(
            f"the share photos would come to {total // 10**6:,} megapixels, over the limit of "
            f"{MAX_TOTAL_PIXELS // 10**6:,}; use smaller covers or fewer shares"
        )


def _tell_modes(modes: dict[int, Mode], report: Report) -> None:
    used = [mode for mode in MODES if mode in modes.values()]
    for mode in used:
        numbers = ", ".join(str(place + 1) for place in sorted(modes) if modes[place] is mode)
        which = "" if len(used) == 1 else f" (share {numbers})"
        report.note(f"Photo mode: {mode.name}{which}. It {mode.survives}.")
    report.facts["mode"] = used[-1].name


def unwrap(files: Sequence[Offered], options: CombineOptions, report: Report) -> Found:
    found = Found([], [])
    for file, result in zip(files, in_order(_extract, files, depth=2), strict=True):
        if result is None:
            found.others.append(file)
        elif isinstance(result, BadShareError):
            report.judge(file.source, "bad", str(result))
        else:
            found.parts.append(Part.of(file.source, result))
    return found


def _extract(file: Offered) -> bytes | BadShareError | None:
    try:
        return reader.extract(file.data)
    except BadShareError as error:
        return error
