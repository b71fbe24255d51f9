"""Linux's `setsid`, which macOS lacks. With -c, stdin becomes the controlling terminal."""

import fcntl
import os
import sys
import termios

command = sys.argv[1:]
os.setsid()
if command[0] == "-c":
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    del command[0]
os.execvp(command[0], command)
