"""Asking all participants for their shares at once, and going on as soon as k good ones are in."""

from collections.abc import Callable

from kofn.combiner.tally import Tally
from kofn.common.core.share import Fetch
from kofn.common.errors import BadShareError, Error
from kofn.common.net import rpcs
from kofn.common.net.peers import Peers
from kofn.proto.services_pb2 import ReadCall, ReleaseCall, Released

_MAJORITY_WAIT = 0.5
_GRACE = 0.05
"""How long to wait for spare holders, so that their faults can be named. One that misses it is not waited for again."""
_LARGE = 16 << 20


def gather(peers: Peers, name: str, call: ReleaseCall) -> Tally:
    participants = peers.profile.trust.participants
    tally = Tally(name, participants, peers.verify, lambda node, ticket: _fetcher(peers, node, ticket))
    calls = peers.fan_out(rpcs.RELEASE, dict.fromkeys(participants, call))
    told: set[tuple[str, bytes]] = set()

    def take(node: str, reply: Released | Error) -> None:
        tally.add(node, reply)
        # A participant that missed the commit may well have the share: hand it the proof, and ask again.
        for behind in tally.behind():
            if tally.best and (behind, tally.best.id) not in told and behind not in calls.waiting:
                told.add((behind, tally.best.id))
                again = ReleaseCall(record=tally.best.record)
                again.MergeFrom(call)
                calls.add(peers.start(behind, rpcs.RELEASE, again))

    while True:
        for reply in calls.until(lambda: tally.decided(calls.waiting)):
            take(*reply)
        # Holders restored from backups could agree on an old version; a majority will not.
        for reply in calls.until(tally.heard_majority, _MAJORITY_WAIT):
            take(*reply)
        if tally.best and (size := tally.best.manifest.size) > _LARGE:
            # A long transfer is worth a little patience for the spares that it may come to need.
            for reply in calls.until(lambda: calls.waiting.isdisjoint(tally.holders), min(2, size / 4e9)):
                take(*reply)
        for reply in calls.stragglers(_GRACE):
            take(*reply)
        if not calls.waiting or tally.decided(calls.waiting):
            return tally


def _fetcher(peers: Peers, node: str, ticket: bytes) -> Fetch:
    def fetch(offset: int, length: int) -> Callable[[], bytes]:
        pending = peers.start(node, rpcs.READ, ReadCall(ticket=ticket, offset=offset, length=length))

        def wait() -> bytes:
            try:
                return pending.result().data
            except Error as error:
                raise BadShareError(f"failed at byte {offset:,} of its share: {error}") from None

        return wait

    return fetch
