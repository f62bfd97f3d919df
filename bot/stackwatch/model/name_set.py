"""A set of names that is small enough to store for every job."""

import struct
from array import array
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32


def hash_of(name: str) -> int:
    return crc32(name.encode(errors="replace"))


@dataclass(frozen=True)
class NameSet:
    """Tells whether it holds a name, and cannot list them.

    A name takes under six bytes. Among 100,000, one that is absent seems present once in 43,000 times.
    """

    packed: str = ""  # Sorted 32-bit hashes, in base 64.

    @classmethod
    def of(cls, names: Iterable[str]) -> "NameSet":
        return cls.of_hashes(map(hash_of, names))

    @classmethod
    def of_hashes(cls, hashes: Iterable[int]) -> "NameSet":
        ordered = sorted(set(hashes))
        return cls(b64encode(struct.pack(f">{len(ordered)}I", *ordered)).decode())

    @cached_property
    def _hashes(self) -> Sequence[int]:
        return array("I", (one for (one,) in struct.iter_unpack(">I", b64decode(self.packed))))

    def __len__(self) -> int:
        return len(self._hashes)

    def __contains__(self, name: str) -> bool:
        wanted, hashes = hash_of(name), self._hashes
        at = bisect_left(hashes, wanted)
        return at < len(hashes) and hashes[at] == wanted

    def __or__(self, other: "NameSet") -> "NameSet":
        if not (self.packed and other.packed):
            return self if self.packed else other
        return NameSet.of_hashes((*self._hashes, *other._hashes))
