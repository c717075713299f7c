"""The token bucket with which clouds throttle."""

from dataclasses import dataclass


@dataclass
class Bucket:
    size: float
    per_second: float
    _spent: float = 0
    _at: float = 0

    def take(self, now: float, tokens: int = 1) -> bool:
        self._spent = max(0, self._spent - max(0, now - self._at) * self.per_second)
        self._at = now
        if self._spent + tokens > self.size:
            return False
        self._spent += tokens
        return True
