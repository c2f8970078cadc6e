# The demo cell on three NATS servers, two nodes and an adapter. It is untested: docs/distributed.md says how far it
# was checked, and how to make the files that it reads from ../.holdpoint.
#
# For your own cell, mount its directory in the nodes and the adapter, and name the file after `up` and `adapter`.

name: holdpoint

x-server: &server
  image: nats:2.15
  command: [-c, /etc/nats/cluster.conf, -a, 0.0.0.0, -sd, /data]
  configs:
    - { source: cluster, target: /etc/nats/cluster.conf }
    - { source: roles, target: /etc/nats/roles.conf }
    - { source: users, target: /etc/nats/users.conf }
  networks: [broker]
  restart: unless-stopped

x-routes: &routes
  NATS_ROUTE_LISTEN: 0.0.0.0:6222
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?make one as docs/distributed.md shows}
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD}@nats-1:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-3:6222"]

x-holdpoint: &holdpoint
  build: { context: .., dockerfile: deploy/Dockerfile }
  # The keys keep their owner and mode in a container.
  user: ${HOLDPOINT_UID:?set it to the output of id -u}
  environment:
    HOLDPOINT_NATS: nats://nats-1,nats://nats-2,nats://nats-3
    HOLDPOINT_NATS_NKEY: /run/secrets/nkey
  read_only: true
  restart: unless-stopped
  # Long enough to hold a moving machine and record it.
  stop_grace_period: 15s

x-node: &node
  <<: *holdpoint
  # With --json a first start makes no tokens, which would otherwise stand in the container's log.
  entrypoint: >-
    holdpoint up --json --nats-plaintext --host 0.0.0.0 --tls-cert /run/secrets/cert --tls-key /run/secrets/key
  secrets: [{ source: node, target: nkey }, cert, key]
  networks: [broker, clients]
  # Compose stops them in the opposite order, so the nodes go while the rest can still hold and record.
  depends_on: [adapter]

services:
  nats-1:
    <<: *server
    environment: { <<: *routes, NATS_NAME: nats-1 }
    volumes: ["nats-1:/data"]
  nats-2:
    <<: *server
    environment: { <<: *routes, NATS_NAME: nats-2 }
    volumes: ["nats-2:/data"]
  nats-3:
    <<: *server
    environment: { <<: *routes, NATS_NAME: nats-3 }
    volumes: ["nats-3:/data"]

  adapter:
    <<: *holdpoint
    command: adapter --nats-plaintext
    secrets: [{ source: adapters, target: nkey }]
    networks: [broker]
    depends_on: [nats-1, nats-2, nats-3]

  node-1:
    <<: *node
    command: --public-url https://localhost:7470
    ports: ["127.0.0.1:7470:7470"]
  node-2:
    <<: *node
    command: --public-url https://localhost:7471
    ports: ["127.0.0.1:7471:7470"]

networks:
  # It has no way out and no published port, which is why NATS may do without TLS on it.
  broker: { internal: true }
  clients: {}

volumes: { nats-1: {}, nats-2: {}, nats-3: {} }

configs:
  cluster: { file: ../.holdpoint/nats/cluster.conf }
  roles: { file: ../.holdpoint/nats/roles.conf }
  users: { file: ../.holdpoint/nats/users.conf }

secrets:
  node: { file: ../.holdpoint/nats/keys/node.nk }
  adapters: { file: ../.holdpoint/nats/keys/adapters.nk }
  cert: { file: ../.holdpoint/cert.pem }
  key: { file: ../.holdpoint/key.pem }
