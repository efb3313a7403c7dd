from clew._base import StoreBase


class Explaining(StoreBase):
    pass
