"""Drawn faces, for when there are no photos. They exercise the code and say nothing about real people."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from kofn.common.face.networks import Floats
from kofn.lab.face import data

_WIDTH, _HEIGHT = 184, 224


def people(count: int) -> data.People:
    return [[data.encode(portrait(person, photo)) for photo in range(data.PHOTOS)] for person in range(count)]


def portrait(person: int, photo: int = 0) -> Image.Image:
    """One photo of one drawn person, in grey and of ORL's size. The same numbers give the same picture."""
    looks, pose = np.random.default_rng([1, person]), np.random.default_rng([2, person, photo])
    marks = 0.2 * _mottle(looks, 7) + 0.1 * _mottle(looks, 18)
    y, x = np.indices((_HEIGHT, _WIDTH), np.float32)
    bent = (x + 4 * _mottle(looks, 6), y + 5 * _mottle(looks, 6))
    head = cv2.remap(np.asarray(_head(looks)), *bent, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    lit = head * np.exp(marks + 0.06 * _mottle(pose, 2))
    picture = Image.fromarray(lit.clip(0, 255).astype(np.uint8))
    shift = pose.uniform(-5, 5, 2)
    turned = picture.rotate(pose.uniform(-6, 6), Image.Resampling.BILINEAR, translate=tuple(shift), fillcolor=60)
    return turned.reduce(2)


def _head(looks: np.random.Generator) -> Image.Image:
    canvas = Image.new("L", (_WIDTH, _HEIGHT), 60)
    draw = ImageDraw.Draw(canvas)

    def oval(x: float, y: float, wide: float, high: float, shade: float) -> None:
        """An oval `x` from the middle, and its mirror image."""
        for centre in (_WIDTH / 2 - x, _WIDTH / 2 + x):
            draw.ellipse((centre - wide, y - high, centre + wide, y + high), round(shade))

    between = looks.uniform
    skin, hair, cheeks = between(130, 190), between(15, 80), between(60, 72)
    apart, eyes, nose, mouth = between(27, 34), between(96, 104), between(136, 146), between(166, 174)
    oval(0, 84, cheeks + 8, 74, hair)
    oval(0, 220, 38, 50, skin * 0.7)
    oval(0, 124, cheeks, 88, skin)
    oval(apart, eyes - 2, 20, 12, skin * 0.75)
    oval(0, nose - 2, between(13, 19), 9, skin * 0.8)
    oval(0, nose - 24, between(5, 8), 24, skin * 1.15)
    canvas.paste(canvas.filter(ImageFilter.GaussianBlur(3)))
    oval(apart + 2, eyes - between(14, 22), between(15, 21), between(2, 5), hair)
    oval(apart, eyes - 1, 14, 6, hair)
    oval(apart, eyes + 1, 13, 5, 200)
    oval(apart, eyes, 6, 6, 25)
    oval(8, nose + 2, 5, 2.5, skin * 0.35)
    lips = between(21, 29)
    oval(0, mouth, lips, between(5, 9), skin * 0.7)
    oval(0, mouth, lips, 1.5, skin * 0.3)
    return canvas.filter(ImageFilter.GaussianBlur(1))


def _mottle(random: np.random.Generator, cells: int) -> Floats:
    coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((_WIDTH, _HEIGHT), Image.Resampling.BICUBIC))
