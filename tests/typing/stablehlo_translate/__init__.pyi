from translate import *
