"""The audit log: a hash chain with a signed head, written in the same transaction as what it tells of."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kofn.common.core.manifest import digest
from kofn.common.errors import InputError, RefusedError
from kofn.common.net.identity import parse
from kofn.common.net.profile import Profile
from kofn.common.net.requests import Asked
from kofn.participant.database import Database
from kofn.proto.queries_pb2 import Answer, AuditRow
from kofn.proto.records_pb2 import AuditEntry, AuditHead, Signed

PAGE = 1000


def about(asked: Asked, via: str) -> AuditEntry:
    """The start of an entry about a user's request."""
    return AuditEntry(name=asked.intent.name, user=asked.user.name, via=via, request=asked.id)


class Log:
    def __init__(self, database: Database, profile: Profile) -> None:
        self._db, self._profile = database, profile

    def append(self, action: str, subject: AuditEntry, detail: str = "", version: int = 0) -> None:
        """Call inside a transaction."""
        entry = AuditEntry(time=time.time(), action=action, detail=detail[:600], version=version, salt=os.urandom(16))
        entry.MergeFrom(subject)
        data = entry.SerializeToString()
        # Continuing from the signed head, not the last row, keeps the gap if someone has removed rows.
        last = parse(AuditHead, self._head().body)
        head = AuditHead(length=last.length + 1, link=digest(last.link + digest(data)))
        self._db.rows("INSERT OR REPLACE INTO log VALUES (?, ?, ?)", (head.length, data, head.link))
        self._db.rows(
            "INSERT OR REPLACE INTO head VALUES (1, ?)", (self._profile.signer.sign(head).SerializeToString(),)
        )

    def record(self, action: str, subject: AuditEntry, detail: str = "", version: int = 0) -> None:
        with self._db.transaction():
            self.append(action, subject, detail, version)

    @contextmanager
    def refusals(self, subject: AuditEntry, step: str) -> Iterator[None]:
        """Log a refusal that the block raises. The block may fill in `subject` as it learns more."""
        try:
            yield
        except (RefusedError, InputError) as error:
            self.record("refused", subject, f"{step}: {error}")
            raise

    def page(self, after: int, shown: Callable[[AuditEntry], bool]) -> Answer:
        with self._db.transaction():
            rows = self._db.rows(
                "SELECT position, CAST(entry AS BLOB), CAST(link AS BLOB) FROM log"
                " WHERE position > ? ORDER BY position LIMIT ?",
                (min(after, 1 << 62), PAGE),
            )
            answer = Answer(head=self._head(), more=len(rows) == PAGE)
        for position, data, link in rows:
            row = AuditRow(position=position, digest=digest(data), link=link)
            with suppress(InputError):  # A damaged entry shows as a break in the chain.
                if shown(parse(AuditEntry, data)):
                    row.entry, row.digest = data, b""
            answer.rows.append(row)
        return answer

    def _head(self) -> Signed:
        return parse(Signed, self._db.value("SELECT signed FROM head") or b"")
