"""What a reader must know of a result on the parts of faces."""

from salfuse.maps.catalogue import meaning
from salfuse.quality.face_sizes import FaceSizes
from salfuse.viz.curves import short_name


def filled_in(phrase: str, feature: str, divided: bool) -> str:
    """Put a feature into a measure's phrase. A face that is `divided` is what its parts leave."""
    if (name := short_name(feature, divided)) != feature:
        name = name.replace(" ", "-") if "the {" in phrase else meaning(feature, divided)
    return phrase.format(feature=name)


def size_note(sizes: FaceSizes) -> str:
    """Say for how much of the time eyes cannot be told from mouths.

    >>> print(size_note(FaceSizes(0.6, 0, 0)))
    With a tracking error of about 0.6°, ... at least 1.2° apart ... every face is large enough.
    """
    opening = (
        f"With a tracking error of about {sizes.error_deg:.1f}°, eyes and mouth must be at least "
        f"{2 * sizes.error_deg:.1f}° apart to be told from each other."
    )
    if sizes.any_too_small < 0.005:
        return f"{opening} For over 99% of the time, every face is large enough."
    return (
        f"{opening} For {sizes.largest_too_small:.0%} of the time with a face, even the largest is "
        f"too small for that, and for {sizes.any_too_small:.0%} at least one is. On such a face, "
        "trust the whole and not its parts."
    )
