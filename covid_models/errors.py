"""What can go wrong. Each message names its cause and holds nothing from the file's header."""


class UnreadableFilm(ValueError):
    """The file is not one usable picture."""

    status = "error"


class RefusedFilm(ValueError):
    """The picture is not a frontal chest film."""

    status = "refused"


class UnusableWeights(ValueError):
    """A model's weights are missing, damaged or made for something else."""
