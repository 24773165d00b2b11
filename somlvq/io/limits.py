"""The largest inputs that we accept, and reading that never goes past them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from isal import igzip

from somlvq.errors import InputError

MAX_VOXELS = 1_000_000_000
MAX_IMAGE_BYTES = 2 * 2**30
MAX_VOLUMES = 10_000
MAX_HEADER_BYTES = 16 * 2**20
MAX_FRAMES = 100_000
MAX_DICOM_HEADER_BYTES = 256 * 2**20
MAX_TABLE_BYTES = 256 * 2**20
MAX_TABLE_CELLS = 20_000_000


@contextmanager
def reading(path: Path, *, quote: bool = True) -> Iterator[None]:
    """Blame `path` for whatever a decoder raises. `quote=False` keeps the decoder's words out."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(
            f"{error.filename or path} does not exist. Correct the path, or copy the file there."
        ) from error
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(
            f"{error.filename or path} cannot be opened ({error.strerror}). "
            "Check the path and its permissions."
        ) from error
    except MemoryError as error:
        raise InputError(f"{path} is too large for the free memory. Crop it.") from error
    except Exception as error:
        raise damaged(path, str(error)[:160] if quote else type(error).__name__) from error


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is truncated or corrupt ({cause}). Copy or export it again.")


def table_too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is too large: the limit for a table is {MAX_TABLE_BYTES >> 20} MiB unpacked and "
        f"{MAX_TABLE_CELLS:,} cells. Remove the rows and columns that the study does not need."
    )


def require_size(path: Path, shape: Sequence[int], item_bytes: int) -> None:
    """Refuse an array of `shape`, fastest axis first, before anything is allocated."""
    size = " × ".join(str(length) for length in shape)
    if min(shape, default=0) < 1:
        raise damaged(path, f"its dimensions are {size}")
    count = math.prod(int(length) for length in shape)
    if count > MAX_VOXELS or count * item_bytes > MAX_IMAGE_BYTES:
        raise InputError(
            f"{path} claims a size of {size} voxels, too large: the limit is {MAX_VOXELS:,} "
            f"voxels and {MAX_IMAGE_BYTES >> 30} GiB. Crop it, or export it again if it is damaged."
        )


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, inflating it if it is gzipped, whatever it is called."""
    with path.open("rb") as file:
        if file.peek(3).startswith(b"\x1f\x8b\x08"):
            with igzip.open(file) as stream:
                yield stream
        else:
            yield file


def header_lines(stream: IO[bytes], path: Path) -> Iterator[str]:
    """The text lines at the start of a file, leaving the stream just after the last one taken."""
    while line := stream.readline(MAX_HEADER_BYTES):
        if stream.tell() >= MAX_HEADER_BYTES:
            raise damaged(path, "its header never ends")
        yield line.decode(errors="replace")
