"""The face gate's speed, beside the paper's eigenfaces and, where it is installed, dlib on the same network.

For dlib, install it and set DLIB_FACE_MODEL to the path of dlib_face_recognition_resnet_model_v1.dat.
"""

import os
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module

from matplotlib.cbook import get_sample_data
from PIL import Image

from kofn.common.face import gate
from kofn.lab.face import conditions, data, published, standin


def run(quick: bool) -> dict[str, object]:
    def milliseconds(job: Callable[[], object]) -> float:
        job()
        return 1000 * statistics.median(timeit.repeat(job, number=1, repeat=3 if quick else 15))

    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    photos = {
        "92x112": data.encode(standin.portrait(0)),
        "640x480 JPEG": data.encode(conditions.in_frame(portrait, (640, 480), 440), "JPEG"),
        "4032x3024 JPEG": data.encode(conditions.in_frame(portrait, (4032, 3024), 2600), "JPEG"),
    }
    webcam = photos["640x480 JPEG"]
    template, face = gate.enroll([webcam]), gate.find(webcam)
    jobs: dict[str, Callable[[], object]] = {f"find, {name}": partial(gate.find, each) for name, each in photos.items()}
    jobs["enroll, three 640x480 JPEGs"] = partial(gate.enroll, [webcam] * 3)
    jobs["match (target: under 10 ms)"] = partial(gate.match, template, face)

    faces, key = published.images(standin.people(4 if quick else data.PEOPLE)), published.seeded_key()
    classifier = published.eigenfaces(published.scramble(faces[:, :8], key))
    jobs["as published: scramble and identify one face"] = lambda: classifier.predict(
        published.scramble(faces[0, 9], key).reshape(1, -1).astype("float32")
    )
    if path := os.environ.get("DLIB_FACE_MODEL"):
        peer = import_module("dlib").face_recognition_model_v1(path)
        jobs["dlib: describe one aligned face"] = partial(peer.compute_face_descriptor, face.pixels)
    return {"median ms": {name: milliseconds(job) for name, job in jobs.items()}}
