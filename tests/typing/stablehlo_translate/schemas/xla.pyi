from schemas.xla import *
