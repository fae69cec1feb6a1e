"""What an evaluation's gains amount to, in words."""

from collections.abc import Sequence

CLEAR_GAIN = 0.3
"""In dB. Below this, the error falls by less than 4%."""


def finding(gains: Sequence[float], leads: Sequence[float], bends_spectra: bool) -> str:
    """What a model does, from its gains under each blur, and its leads over back-projection.

    The sensor's blur is unknown, so the least of them decides.
    """
    low, high = min(gains), max(gains)
    if low < 0:
        return "does harm here" if high < 0 else "does harm here under some blurs"
    if low < CLEAR_GAIN:
        return "makes little difference here" + (" under some blurs" if high >= CLEAR_GAIN else "")
    if bends_spectra:
        return "sharpens this data, but at a cost to the spectra"
    if leads and min(leads) < CLEAR_GAIN:
        how = "less than" if min(leads) < 0 else "little more than"
        always = max(leads) < (0 if min(leads) < 0 else CLEAR_GAIN)
        where = "" if always else "under some blurs "
        return f"helps on this data, but {where}{how} back-projection"
    return "helps on this data"


def span(gains: Sequence[float]) -> str:
    """`+1.36 to +2.47 dB`, or the one gain."""
    return " to ".join(dict.fromkeys(f"{gain:+.2f}" for gain in (min(gains), max(gains)))) + " dB"
