from clew._base import StoreBase


class Importing(StoreBase):
    pass
