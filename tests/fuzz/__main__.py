"""Coverage-guided fuzzing: python -m tests.fuzz TARGET [LIBFUZZER OPTIONS]

It stops after a minute unless -max_total_time=SECONDS says otherwise, and saves a failing input in the current folder.
"""

import os
import random
import sys
import tempfile
import tracemalloc
from pathlib import Path

import atheris

from tests.fuzz import fields

with atheris.instrument_imports(include=["kofn"], enable_loader_override=False):
    from tests.fuzz import targets


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in targets.NAMES:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(targets.NAMES)}.")
    name, options = sys.argv[1], sys.argv[2:]
    with tempfile.TemporaryDirectory(prefix="kofn-fuzz-") as folder:
        if os.fork():  # libFuzzer ends its process without unwinding, so the folder is another's to remove.
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        made, corpus = targets.Targets(Path(folder, "net")), Path(folder, "corpus")
        corpus.mkdir()
        for place, seed in enumerate(made.seeds[name]):
            (corpus / str(place)).write_bytes(seed)
        limits = ["-max_total_time=60", "-timeout=10", "-rss_limit_mb=1024", "-max_len=8192", "-print_final_stats=1"]

        def mutate(data, longest, seed):
            if name in fields.KINDS and seed % 2:
                return fields.mutated(random.Random(seed), fields.KINDS[name], data)[:longest]
            return atheris.Mutate(data, longest)

        arguments, target = [sys.argv[0], *limits, *options, str(corpus)], getattr(made, name)
        atheris.Setup(arguments, lambda data: targets.run(target, data), custom_mutator=mutate)
        tracemalloc.start()
        atheris.Fuzz()


main()
