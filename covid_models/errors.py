"""What can go wrong. Each message names its cause and holds nothing from the file's header."""

import re


class UnreadableFilm(ValueError):
    """The file is not one usable picture."""

    status = "error"


class RefusedFilm(ValueError):
    """The picture is not a frontal chest film."""

    status = "refused"


class UnusableWeights(ValueError):
    """A model's weights are missing, damaged or made for something else."""


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV, OpenVINO, PyTorch and the codecs each have their own way to say so."""
    said = "(insufficient|out of|not enough) memory|(failed to|can't|cannot) allocate|bad_alloc"
    said += "|MemoryError|failed to map segment"
    return isinstance(error, MemoryError) or bool(re.search(said, str(error), re.IGNORECASE))
