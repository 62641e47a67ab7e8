# A whole cluster on one machine, from the folders of `kofn cluster init`. See docs/deployment.md.
name: kofn

x-node: &node
  command: [serve, /srv/node, --listen, "0.0.0.0:7400"]
  # The folders are private to whoever made them.
  user: "${KOFN_USER:?set KOFN_USER to the UID:GID that owns the cluster folder}"
  restart: unless-stopped
  stop_grace_period: 20s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { core: 0 }

x-participant: &participant
  <<: *node
  build: { context: ../.., dockerfile: deploy/Dockerfile, target: participant }

x-service: &service
  <<: *node
  build: { context: ../.., dockerfile: deploy/Dockerfile, target: full }

x-folder: &folder
  type: bind
  target: /srv/node
  bind: { create_host_path: false }

x-settings: &settings ./kofn.toml:/srv/node/kofn.toml:ro

services:
  dealer:
    <<: *service
    ports: ["127.0.0.1:7400:7400"]
    volumes: [{ <<: *folder, source: "${KOFN_CLUSTER:?}/nodes/dealer" }, *settings]
  combiner:
    <<: *service
    ports: ["127.0.0.1:7401:7400"]
    volumes: [{ <<: *folder, source: "${KOFN_CLUSTER:?}/nodes/combiner" }, *settings]
  p1:
    <<: *participant
    ports: ["127.0.0.1:7402:7400"]
    volumes: [{ <<: *folder, source: "${KOFN_CLUSTER:?}/nodes/p1" }, *settings]
  p2:
    <<: *participant
    ports: ["127.0.0.1:7403:7400"]
    volumes: [{ <<: *folder, source: "${KOFN_CLUSTER:?}/nodes/p2" }, *settings]
  p3:
    <<: *participant
    ports: ["127.0.0.1:7404:7400"]
    volumes: [{ <<: *folder, source: "${KOFN_CLUSTER:?}/nodes/p3" }, *settings]
  p4:
    <<: *participant
    ports: ["127.0.0.1:7405:7400"]
    volumes: [{ <<: *folder, source: "${KOFN_CLUSTER:?}/nodes/p4" }, *settings]
  p5:
    <<: *participant
    ports: ["127.0.0.1:7406:7400"]
    volumes: [{ <<: *folder, source: "${KOFN_CLUSTER:?}/nodes/p5" }, *settings]
