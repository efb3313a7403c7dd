from msgspec import Struct


class RmState(Struct):
    pass
