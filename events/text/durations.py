"""A length of time in words."""

_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000))


def duration(ms: float, fractions: bool = False) -> str:
    """In its two largest units. With `fractions`, one under a minute keeps its tenths or milliseconds."""
    if ms < 0 and fractions:
        return f"-{duration(-ms, fractions)}"
    if ms < 1000:
        return f"{ms:g} ms" if fractions else "less than 1 s"
    if ms < 60_000 and fractions:
        return f"{round(ms / 1000, 1):g} s"
    parts = []
    for unit, size_ms in [unit for unit in _UNITS if unit[1] <= ms][:2]:
        number, ms = divmod(int(ms), size_ms)
        parts += [f"{number} {unit}"] if number else []
    return " ".join(parts)
