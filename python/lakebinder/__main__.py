import os
import sys

from lakebinder import find_binary

binary = find_binary()
os.execv(binary, [binary, *sys.argv[1:]])
