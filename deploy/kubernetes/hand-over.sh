#!/bin/sh
# Gives nodes' folders to the pods that `kubectl apply -k` has made: hand-over.sh net/nodes/*
# A dealer's or combiner's becomes a Secret, or renews it. A participant's goes onto its pod's volume, once.
set -eu
[ $# -gt 0 ] || { echo "usage: $0 NODE_DIR..." >&2; exit 2; }

for folder; do
    [ -f "$folder/identity.pem" ] || { echo "$folder is not a node's folder" >&2; exit 2; }
    name=$(basename "$folder")
    case $name in
    dealer | combiner)
        kubectl -n kofn create secret generic "$name" --dry-run=client -o yaml \
            --from-file "$folder/identity.pem" --from-file "$folder/ca.pem" --from-file "$folder/roster.pb" |
            kubectl -n kofn apply --server-side -f -
        ;;
    p[1-9]*)
        pod=participant-${name#p}
        # The init container runs, waiting, only while the volume has no folder.
        kubectl -n kofn wait "pod/$pod" --timeout 5m --for 'jsonpath={.status.initContainerStatuses[0].started}=true'
        # The pipe would hide a file that cannot be read, and the hand-over cannot be repeated.
        find "$folder" -type f -exec cat {} + >/dev/null
        tar -C "$folder" -cf - . | kubectl -n kofn exec -i "$pod" -c await-folder -- sh -ec '
            rm -rf /srv/arriving
            mkdir -m 700 /srv/arriving
            tar -C /srv/arriving -xf -
            test -f /srv/arriving/identity.pem
            sync -f /srv/arriving
            mv -T /srv/arriving /srv/node'
        ;;
    *)
        echo "$folder: the manifests have no node named $name" >&2
        exit 2
        ;;
    esac
done
