"""Putting one signed query to every participant."""

from kofn.common.errors import Error
from kofn.common.net import rpcs
from kofn.common.net.identity import parse
from kofn.common.net.peers import Peers
from kofn.common.net.versions import majority
from kofn.proto.queries_pb2 import Query
from kofn.proto.records_pb2 import Signed
from kofn.proto.services_pb2 import Relayed

_GRACE = 2.0
_SLOW_GRACE = 0.1
_VERIFY_TIME = 6 * 3600
SILENT = "did not answer in time"


def ask_all(peers: Peers, query: Signed) -> Relayed:
    participants = peers.profile.trust.participants
    # Reading a large share takes long. A holder that hangs meanwhile is found by the channel's keepalive.
    reads_shares = parse(Query, query.body).HasField("verify")
    calls = peers.fan_out(rpcs.ASK, dict.fromkeys(participants, query), _VERIFY_TIME if reads_shares else 0)
    relayed = Relayed()

    def enough() -> bool:
        return not reads_shares and len(relayed.answers) >= majority(len(participants))

    for replies in (calls.until(enough), calls.until(lambda: False, _SLOW_GRACE), calls.stragglers(_GRACE)):
        for node, reply in replies:
            if isinstance(reply, Error):
                relayed.silent[node] = str(reply)
            else:
                relayed.answers[node].CopyFrom(reply)
    relayed.silent.update(dict.fromkeys(calls.waiting, SILENT))
    return relayed
