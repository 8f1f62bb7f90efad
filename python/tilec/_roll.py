"""The roll call that comes before each step that the ranks of a node take together."""

import hashlib
import mmap
import os
import struct
import time

from tilec._errors import Error

# What a rank is about to do, as a digest and as text. The count of its steps comes last, since it is written last.
ENTRY = struct.Struct("16s1000sQ")
COUNT_AT = ENTRY.size - 8


class Roll:
    """A rank is at most one step ahead of another, so each takes turns between two entries of a shared table."""

    @staticmethod
    def count_bytes(ranks: int) -> int:
        return 2 * ranks * ENTRY.size

    def __init__(self, table: mmap.mmap, rank: int, names: list[int], timeout: float) -> None:
        self.table, self.rank, self.names, self.timeout = table, rank, names, timeout
        self.counts = memoryview(table).cast("Q")
        self.step = 0

    def locate(self, rank: int) -> int:
        return (2 * rank + self.step % 2) * ENTRY.size

    def has_come(self, rank: int) -> bool:
        return bool(self.counts[(self.locate(rank) + COUNT_AT) // 8] == self.step)

    def call(self, intent: str) -> None:
        """Returns once every rank has come with the same `intent`."""
        self.step += 1
        text, at = intent.encode(), self.locate(self.rank)
        own = ENTRY.pack(hashlib.blake2b(text, digest_size=16).digest(), text, self.step)
        self.table[at : at + COUNT_AT] = own[:COUNT_AT]
        self.counts[(at + COUNT_AT) // 8] = self.step

        start = time.monotonic()
        while absent := [str(name) for rank, name in enumerate(self.names) if not self.has_come(rank)]:
            waited = time.monotonic() - start
            if waited > self.timeout:
                raise Error(f"error: rank {', '.join(absent)} did not come to {intent} within {self.timeout:g} s")
            if waited > 1e-3:
                time.sleep(min(waited / 8, 0.01))
            else:
                os.sched_yield()
        for rank, name in enumerate(self.names):
            digest, other, _ = ENTRY.unpack_from(self.table, self.locate(rank))
            if not own.startswith(digest):
                theirs = other.rstrip(b"\0").decode(errors="replace")
                raise ValueError(f"error: rank {self.names[self.rank]} calls {intent}, but rank {name} calls {theirs}")
