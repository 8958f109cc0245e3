from translate.ir import *
