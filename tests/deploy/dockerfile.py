"""Reading deploy/Dockerfile."""

import json

from tests.deploy.machines import DEPLOY


def stages():
    """Each stage's last instruction of each kind, with those that it inherits."""
    found = {}
    for line in (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
        word, _, rest = line.partition(" ")
        if word == "FROM":
            parent, _, name = rest.split()
            stage = found[name] = dict(found.get(parent, {}))
        elif word.isupper():
            stage[word] = rest
    return found


def words(stage, instruction):
    text = stages()[stage][instruction]
    return json.loads(text[text.index("[") :])
