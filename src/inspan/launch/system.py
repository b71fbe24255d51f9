"""The calls that differ between systems, in the version that this machine has."""

import sys

from inspan._system import LINUX

if sys.platform == "linux" and LINUX:
    from inspan.launch.linux import allow_many_files, boot_id, is_locked, machine_name, tree_of, try_lock
else:
    from inspan.launch.portable import allow_many_files, boot_id, is_locked, machine_name, tree_of, try_lock

__all__ = ["allow_many_files", "boot_id", "is_locked", "machine_name", "tree_of", "try_lock"]
