from gcd_core.config import AutoSettings
from gcd_core.learn.methods.ncgcd import NCGCD


class Auto(NCGCD[AutoSettings]):
    pass
