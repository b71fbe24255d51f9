"""With this folder on PYTHONPATH, Python lacks what it lacks on macOS, and inspan takes its portable path.

psutil keeps /proc, which is how it does here what it does there. A keeper loads no such file; `launch/linux.py` refuses
to be imported in it.
"""

import fcntl
import os
import select
import sys

os.environ["INSPAN_PORTABLE"] = "1"

LINUX_ONLY = {
    os: "O_PATH O_TMPFILE O_NOATIME copy_file_range eventfd fdatasync getxattr listxattr memfd_create pidfd_open pipe2"
    " posix_fallocate removexattr sched_getaffinity setxattr splice waitid",
    fcntl: "F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_GETPIPE_SZ F_SETPIPE_SZ FICLONE",
    select: "epoll",
}
for module, names in LINUX_ONLY.items():
    for name in names.split():
        vars(module).pop(name, None)
if hasattr(os, "process_cpu_count"):  # It chose `sched_getaffinity` on import.
    os.process_cpu_count = os.cpu_count


def is_asked_by_inspan():
    frame = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names:
        frame = frame.f_back
    return frame and frame.f_globals.get("__name__", "").startswith("inspan.")


def refuse(event, arguments):
    if event == "ctypes.dlsym" and arguments[1] in ("prctl", "statx", "syscall"):
        raise AttributeError(arguments[1])
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith("/proc") and is_asked_by_inspan():
        raise AssertionError(f"macOS has no {arguments[0]}")


sys.addaudithook(refuse)
