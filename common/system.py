"""The calls that differ between operating systems: durable writes, file modes, signals, processes."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

from kofn.common.errors import Error, InputError, StorageError

StrPath = str | os.PathLike[str]

_PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700


def explain(error: OSError, path: StrPath | None = None) -> Error:
    """Turn an operating-system error into one line, sorted by whether the user's input caused it."""
    where = path or error.filename
    message = f"{os.fspath(where)}: {error.strerror or error}" if where else str(error.strerror or error)
    misuse = FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError | PermissionError
    return InputError(message) if isinstance(error, misuse) else StorageError(message)


@contextmanager
def explained(path: StrPath | None = None) -> Iterator[None]:
    """Raise what `explain` makes of any OSError inside the block."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise explain(error, path) from error


def read_file(path: StrPath, limit: int = 256 << 20) -> bytes:
    """The whole of a file that is expected to be small."""
    with explained(path), open(path, "rb") as file:
        return read_up_to(file, limit, os.fspath(path))


def read_up_to(stream: BinaryIO, limit: int, what: str) -> bytes:
    """All that is left in a stream, refusing as soon as it passes `limit` bytes."""
    chunks, size = [], 0
    while chunk := _read_some(stream, 1 << 20):
        size += len(chunk)
        if size > limit:
            raise InputError(f"{what} is over the limit of {limit:,} bytes")
        chunks.append(chunk)
    return b"".join(chunks)


def read_fully(source: BinaryIO, length: int) -> bytes:
    """Pipes and sockets may return less than was asked for before they end."""
    chunks = []
    while length and (chunk := _read_some(source, length)):
        chunks.append(chunk)
        length -= len(chunk)
    return b"".join(chunks)


def _read_some(stream: BinaryIO, length: int) -> bytes:
    """A non-blocking pipe gives None while it has nothing yet, which is not its end."""
    while (chunk := cast(bytes | None, stream.read(length))) is None:
        import select

        select.select([stream], [], [])
    return chunk


def write_fully(target: BinaryIO, data: bytes) -> None:
    """An unbuffered file may take only some of the data, and a non-blocking one none for now."""
    if not isinstance(target, io.RawIOBase):
        target.write(data)
        return
    view = memoryview(data)
    while view:
        if (taken := target.write(view)) is None:
            import select

            select.select([], [target], [])
        view = view[taken or 0 :]


def make_folder(path: StrPath) -> None:
    """Make a folder that only its owner can enter, unless it exists."""
    if not os.path.isdir(path):
        with explained():
            os.makedirs(path, _PRIVATE_FOLDER, exist_ok=True)
            sync_folder(os.path.dirname(os.path.abspath(path)))


def create_private(path: StrPath) -> BinaryIO:
    """Open a new file that only its owner can read."""
    return open(path, "x+b", opener=lambda name, flags: os.open(name, flags, _PRIVATE_FILE))


def sync_file(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":
        import fcntl

        # fsync on macOS stops at the drive's cache. Some file systems lack the stronger call.
        with suppress(OSError):
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


def leave_behind(file: BinaryIO) -> None:
    """Start writing out a long file up to where we are in it, and stop caching what is on disk already.

    The final sync then has little to wait for, a read-back really reads the disk, and the stream reuses a
    few pages of memory where it would push everything else out.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            if file.tell() > 1 << 20:
                os.posix_fadvise(file.fileno(), 0, file.tell(), os.POSIX_FADV_DONTNEED)


def sync_folder(path: StrPath) -> None:
    """Make a folder's new and removed names durable. Windows has no such call; NTFS journals names."""
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _refuse_existing(path: str) -> InputError:
    return InputError(f"{path} exists; choose another name or use --force")


class _Draft:
    """A file being written, which gets its name only when it is whole."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.folder = os.path.dirname(path) or "."
        self.name = os.path.join(self.folder, f".kofn-{os.urandom(8).hex()}.part")
        self.nameless = False
        if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
            # A file with no name leaves nothing of a secret behind when the process is killed.
            with suppress(OSError):
                descriptor = os.open(self.folder, os.O_TMPFILE | os.O_RDWR, _PRIVATE_FILE)
                self.file: BinaryIO = open(descriptor, "r+b")  # noqa: SIM115
                self.nameless = True
        if not self.nameless:
            self.file = create_private(self.name)

    def finish(self) -> None:
        sync_file(self.file)
        if self.nameless:
            descriptors = os.open("/proc/self/fd", os.O_RDONLY)
            try:
                os.link(str(self.file.fileno()), self.name, src_dir_fd=descriptors)
            finally:
                os.close(descriptors)
        self.file.close()

    def discard(self) -> None:
        with suppress(OSError):
            self.file.close()
        with suppress(OSError):
            os.unlink(self.name)


@contextmanager
def new_files(paths: Sequence[StrPath], *, force: bool = False) -> Iterator[list[BinaryIO]]:
    """Write files that appear whole, private and on disk when the block ends, or not at all."""
    names = [os.fspath(path) for path in paths]
    drafts: list[_Draft] = []

    def check_free() -> None:
        for name in names:
            if os.path.exists(name) and not os.path.isfile(name):
                raise InputError(f"{name} is not a regular file; name a file, or - for standard output")
            if os.path.lexists(name) and not force:
                raise _refuse_existing(name)

    try:
        check_free()
        for name in names:
            with explained(os.path.dirname(name) or "."):
                drafts.append(_Draft(name))
        with explained(names[0] if len(names) == 1 else drafts[0].folder):
            yield [draft.file for draft in drafts]
            for draft in drafts:
                draft.finish()
            check_free()
            for draft in drafts:
                os.replace(draft.name, draft.path)
            for folder in {draft.folder for draft in drafts}:
                sync_folder(folder)
    finally:
        for draft in drafts:
            draft.discard()


def write_file(path: StrPath, data: bytes, *, force: bool = False) -> None:
    """Write one private file, whole and durably."""
    with new_files([path], force=force) as (file,):
        file.write(data)


def allow_open_files(count: int) -> None:
    """Raise this process's limit on open files; macOS starts at 256, below our largest set."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


def lock_exclusively(file: BinaryIO) -> bool:
    """Take a lock that lasts as long as the file is open. False if another process has it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def on_stop_signal(handler: Callable[[], None]) -> None:
    """Call `handler` on SIGINT or SIGTERM."""
    import signal

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: handler())


def suspend_process(pid: int, suspended: bool) -> None:
    """Freeze or thaw a process, to play a hung node."""
    if sys.platform == "win32":
        raise InputError("hanging a node needs SIGSTOP, which Windows lacks")
    import signal

    os.kill(pid, signal.SIGSTOP if suspended else signal.SIGCONT)


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    else:  # noqa: RET505 (mypy needs the branch)
        return os.cpu_count() or 1


def has_nvidia_driver() -> bool:
    import ctypes

    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _call_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # Other C libraries lack these calls.
            getattr(ctypes.CDLL(None), function)(*arguments)


def return_freed_memory() -> None:
    """Hand back the gaps in the heap, which add up in a process that runs for long."""
    _call_glibc("malloc_trim", 0)


def keep_freed_memory() -> None:
    """Have glibc reuse the buffers of a stream, which it would hand back and fault in again for each piece.

    It holds for the whole process, so only kofn's own commands call it.
    """
    trim_threshold, mmap_threshold, arena_max = -1, -3, -8
    for option, value in ((mmap_threshold, 8 << 20), (trim_threshold, 32 << 20), (arena_max, 2)):
        _call_glibc("mallopt", option, value)
