from clew._base import StoreBase


class Travelling(StoreBase):
    pass
