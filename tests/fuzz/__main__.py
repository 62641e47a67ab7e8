"""Coverage-guided fuzzing: python -m tests.fuzz TARGET [LIBFUZZER OPTIONS]

It stops after a minute unless -max_total_time=SECONDS says otherwise, and saves a failing input in the current folder.
"""

import os
import sys
import tempfile
import tracemalloc
from pathlib import Path

import atheris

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
        tracemalloc.start()
        atheris.Setup(
            [sys.argv[0], *limits, *options, str(corpus)], lambda data: targets.run(getattr(made, name), data)
        )
        atheris.Fuzz()


main()
