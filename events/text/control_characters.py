"""Characters that a terminal would act on: controls but for tab and newline, and those that turn text around."""

import re

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def spelt_out(text: str) -> str:
    """With each of them as its escape."""
    return CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
