"""Memory that the processes of one node all map."""

import ctypes
import mmap
import os
import socket
import struct
import uuid
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

import torch

from tilec._errors import Error

# Values of the driver's enumerations.
PINNED, FILE_DESCRIPTOR, ON_DEVICE, READ_WRITE = 1, 1, 1, 3


class Mailbox:
    """Passes file descriptors between the ranks of a node, which takes a Unix socket."""

    def __init__(self, rank: int, gather: Callable[[Any], list[Any]], timeout: float) -> None:
        self.rank, self.timeout = rank, timeout
        self.server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        weakref.finalize(self, self.server.close)
        self.server.settimeout(timeout)
        self.server.bind(f"\0tilec-{uuid.uuid4()}")
        self.server.listen(socket.SOMAXCONN)
        self.names = gather(self.server.getsockname())

    def send(self, rank: int, file: int) -> None:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.settimeout(self.timeout)
            client.connect(self.names[rank])
            socket.send_fds(client, [bytes([self.rank])], [file])

    def exchange(self, file: int) -> list[int]:
        """Each rank's `file`, as new descriptors. No rank may start again until all have finished."""
        files: dict[int, int] = {}
        try:
            for rank in range(len(self.names)):
                self.send(rank, file)
            while len(files) < len(self.names):
                with self.server.accept()[0] as sender:
                    credentials = sender.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
                    # Any user can reach a socket with such a name.
                    if struct.unpack("3i", credentials)[1] == os.geteuid():
                        rank_byte, [received], _, _ = socket.recv_fds(sender, 1, 1)
                        files[rank_byte[0]] = received
        except OSError as error:
            for received in files.values():
                os.close(received)
            missing = ", ".join(str(rank) for rank in range(len(self.names)) if rank not in files)
            raise Error(f"error: rank {self.rank} got no memory from rank {missing}: {error}") from error
        return [files[rank] for rank in range(len(self.names))]


def map_on_cpu(mailbox: Mailbox, size: int) -> mmap.mmap:
    """`size` zeroed bytes, which all ranks share."""
    with ExitStack() as stack:
        # Builds of Python for an old glibc lack os.memfd_create.
        own = ctypes.CDLL(None, use_errno=True).memfd_create(b"tilec", 0)
        if own < 0:
            raise Error(f"error: cannot make shared memory: {os.strerror(ctypes.get_errno())}")
        stack.callback(os.close, own)
        os.ftruncate(own, size)
        files = mailbox.exchange(own)
        for file in files:
            stack.callback(os.close, file)
        return mmap.mmap(files[0], size)


@cache
def open_driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call_driver(function: str, *arguments: Any) -> None:
    if result := getattr(open_driver(), function)(*arguments):
        text = ctypes.c_char_p(b"unknown error")
        open_driver().cuGetErrorString(result, byref(text))
        raise Error(f"error: CUDA could not share memory between the ranks: {function}: {(text.value or b'').decode()}")


def map_on_gpu(mailbox: Mailbox, size: int, device: torch.device) -> torch.Tensor:
    """Bytes of the shape `[ranks, size or more]`, of which row r lies on the GPU of rank r. They are never freed."""
    # A CUmemAllocationProp and a CUmemAccessDesc.
    properties = (c_int * 8)(PINNED, FILE_DESCRIPTOR, ON_DEVICE, device.index)
    access = (c_int * 3)(ON_DEVICE, device.index, READ_WRITE)
    grain, handle, own, base, no_flags = c_size_t(), c_uint64(), c_int(), c_uint64(), c_uint64(0)
    call_driver("cuMemGetAllocationGranularity", byref(grain), properties, 0)
    pitch, ranks = -(-size // grain.value) * grain.value, len(mailbox.names)
    with ExitStack() as stack:
        call_driver("cuMemCreate", byref(handle), c_size_t(pitch), properties, no_flags)
        stack.callback(call_driver, "cuMemRelease", handle)
        call_driver("cuMemExportToShareableHandle", byref(own), handle, FILE_DESCRIPTOR, no_flags)
        stack.callback(os.close, own.value)
        files = mailbox.exchange(own.value)
        for file in files:
            stack.callback(os.close, file)
        call_driver("cuMemAddressReserve", byref(base), c_size_t(ranks * pitch), grain, c_uint64(0), no_flags)
        for rank, file in enumerate(files):
            part = handle if rank == mailbox.rank else c_uint64()
            if rank != mailbox.rank:
                call_driver("cuMemImportFromShareableHandle", byref(part), c_void_p(file), FILE_DESCRIPTOR)
                stack.callback(call_driver, "cuMemRelease", part)
            call_driver("cuMemMap", c_uint64(base.value + rank * pitch), c_size_t(pitch), c_size_t(0), part, no_flags)
        call_driver("cuMemSetAccess", base, c_size_t(ranks * pitch), access, c_size_t(1))
    # The public ways to wrap an address would put the tensor on the GPU of rank 0.
    storage = torch._C._construct_storage_from_data_pointer(base.value, device, ranks * pitch)
    return torch.empty(0, dtype=torch.uint8, device=device).set_(storage, 0, (ranks, pitch))


def allocate(mailbox: Mailbox, size: int, device: torch.device) -> torch.Tensor:
    """At least `size` bytes for each rank, as the rows of a tensor. This rank's are zero."""
    pitch = max(-(-size // mmap.PAGESIZE), 1) * mmap.PAGESIZE
    if device.type == "cpu":
        return torch.frombuffer(map_on_cpu(mailbox, len(mailbox.names) * pitch), dtype=torch.uint8).view(-1, pitch)
    with torch.cuda.device(device):
        torch.cuda.synchronize()  # This also makes the context current.
        rows = map_on_gpu(mailbox, pitch, device)
        rows[mailbox.rank].zero_()
        torch.cuda.synchronize()
    return rows
