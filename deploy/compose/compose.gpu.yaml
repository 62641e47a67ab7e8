# docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  combiner:
    build: { target: cuda }
    command: [serve, /srv/node, --listen, "0.0.0.0:7400", --device, cuda]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
