from clew._base import StoreBase


class Running(StoreBase):
    pass
