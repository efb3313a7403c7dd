from msgspec import Struct


class Inference(Struct):
    pass
