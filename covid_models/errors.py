"""What can go wrong. Each message names its cause and holds nothing from the file's header."""

import re


class UnreadableFilm(ValueError):
    """The file is not one usable picture."""

    status = "error"


class NotAFilm(UnreadableFilm):
    """The file is no picture at all, such as a text or a DICOM report."""

    def __init__(self, message: str, is_dicom: bool = False) -> None:
        super().__init__(message)
        self.is_dicom = is_dicom


class RefusedFilm(ValueError):
    """The picture is not a frontal chest film."""

    status = "refused"


class LateralFilm(RefusedFilm):
    """The picture is most like a lateral view."""


class UnusableWeights(ValueError):
    """A model's weights are missing, damaged or made for something else."""


class DataError(ValueError):
    """Labelled data, or the options for using it, cannot be used."""


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV, OpenVINO, PyTorch and the codecs each have their own way to say so."""
    said = "(insufficient|out of|not enough) memory|(failed to|can't|cannot) allocate|bad_alloc"
    said += "|MemoryError|failed to map segment"
    return isinstance(error, MemoryError) or bool(re.search(said, str(error), re.IGNORECASE))
