"""What a rank does with those that have its place in the other nodes."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Future
from datetime import timedelta
from threading import Thread

import torch
import torch.distributed as dist

from tilec._errors import Error

_DIGEST_BYTES, _TEXT_BYTES = 16, 496


def wait_interruptibly(transfer: dist.Work, timeout: float) -> None:
    """Gloo's own wait ignores Ctrl-C, and cannot be resumed once it has timed out."""
    done: Future[bool] = Future()

    def wait() -> None:
        try:
            done.set_result(transfer.wait(timedelta(seconds=timeout)))
        except RuntimeError as error:
            done.set_exception(error)

    Thread(target=wait, daemon=True).start()
    done.result()


class Column:
    """The ranks of one place, by their global `names`. Each must make one."""

    def __init__(self, names: Sequence[int], timeout: float) -> None:
        self.group = dist.new_group(names, use_local_synchronization=True)
        # On the host, a meeting neither waits for the GPU nor goes into a graph.
        self._hosts = dist.new_group(names, backend="gloo", use_local_synchronization=True)
        self._others, self._timeout = [name for name in names if name != dist.get_rank()], timeout
        self._absence: str | None = None

    def meet(self, intent: str) -> None:
        """As the meeting within a node: returns once all have come with the same `intent`."""
        text = intent.encode()
        own = hashlib.blake2b(text, digest_size=_DIGEST_BYTES).digest() + text[:_TEXT_BYTES].ljust(_TEXT_BYTES)
        for name, theirs in self._exchange(own, intent).items():
            if theirs != own:
                call = theirs[_DIGEST_BYTES:].decode(errors="replace").rstrip()
                raise ValueError(f"error: rank {dist.get_rank()} calls {intent}, but rank {name} calls {call}")

    def _exchange(self, own: bytes, intent: str) -> dict[int, bytes]:
        if self._absence:
            raise Error(self._absence)
        received = {name: bytearray(len(own)) for name in self._others}
        sent, transfers = torch.frombuffer(bytearray(own), dtype=torch.uint8), []
        try:
            for name, room in received.items():
                transfers.append((name, dist.irecv(torch.frombuffer(room, dtype=torch.uint8), name, self._hosts)))
                transfers.append((name, dist.isend(sent, name, self._hosts)))
            for name, transfer in transfers:  # noqa: B007
                wait_interruptibly(transfer, self._timeout)
        except KeyboardInterrupt:
            self._absence = f"error: rank {dist.get_rank()} was interrupted in {intent}"
            raise
        except RuntimeError as error:
            self._absence = (
                f"error: rank {name} or another in its node has ended, "
                f"or did not come to {intent} within {self._timeout:g} s"
            )
            raise Error(self._absence) from error
        return {name: bytes(room) for name, room in received.items()}
