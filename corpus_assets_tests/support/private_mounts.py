"""Runs a command in a mount namespace where it can write only to folders of its own.

Usage: python private_mounts.py PLAN COMMAND... The plan is JSON. Each folder in `hidden` gets an empty tmpfs, each path
in `readable` stays visible even inside those, and `writable` lists pairs of a folder and the place to mount it.
"""

import ctypes
import json
import os
import sys

_libc = ctypes.CDLL(None, use_errno=True)
_CLONE_NEWNS, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1


def _check(result, action):
    if result:
        sys.exit(f"{action}: {os.strerror(ctypes.get_errno())}")


def _mount(source, target, kind, flags):
    _check(_libc.mount(source.encode(), target.encode(), kind, ctypes.c_ulong(flags), None), f"mount {target}")


def _set_read_only(path, read_only):
    attributes = (ctypes.c_uint64 * 4)(*((_READ_ONLY, 0) if read_only else (0, _READ_ONLY)))
    arguments = _AT_FDCWD, path.encode(), _AT_RECURSIVE, attributes, ctypes.c_size_t(ctypes.sizeof(attributes))
    _check(_libc.syscall(_SYS_MOUNT_SETATTR, *arguments), f"mount_setattr {path}")


def _bind(descriptor, target):
    source = f"/proc/self/fd/{descriptor}"
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        open(target, "x").close()
    _mount(source, target, None, _MS_BIND | _MS_REC)


def enter(hidden, readable, writable, folder):
    # This is `unshare -m`, done here so that no way of calling the script can change the machine's own mounts.
    _check(_libc.unshare(_CLONE_NEWNS), "unshare")
    _mount("none", "/", None, _MS_REC | _MS_PRIVATE)
    _set_read_only("/", True)
    # They are opened first, since a tmpfs may cover their paths.
    opened = {path: os.open(path, os.O_PATH) for path in [*readable, *(source for source, _ in writable)]}
    for path in sorted(hidden):
        os.makedirs(path, exist_ok=True)
        _mount("tmpfs", path, b"tmpfs", 0)
    for path in sorted(readable):
        _bind(opened[path], path)
    for source, target in writable:
        _bind(opened[source], target)
        _set_read_only(target, False)
    os.chdir(folder)


if __name__ == "__main__":
    enter(**json.loads(sys.argv[1]))
    os.execvp(sys.argv[2], sys.argv[2:])
