from clew._base import StoreBase


class Simulating(StoreBase):
    pass
