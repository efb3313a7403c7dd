# A container is granted more memory, but its node never hears of it, and the grant expires.
- op: start
  time: 2026-03-02T03:00:00Z
  conf:
    yarn.resourcemanager.rm.container-allocation.expiry-interval-ms: 60000
- {op: node.register, node: "dn1:8041", memory_mb: 8192, vcores: 8}

- {op: app.submit, app: etl, user: ana, note: "A job starts, with an AM and one 2 GB worker."}
- {op: node.heartbeat, node: "dn1:8041"}
- {op: am.launch, app: etl}
- {op: am.register, app: etl}
- {op: am.allocate, app: etl, ask: [{count: 1, memory_mb: 2048}]}
- {op: node.heartbeat, node: "dn1:8041", started: [etl/1]}
- {op: am.allocate, app: etl}
- {op: node.heartbeat, node: "dn1:8041", started: [etl/2]}

- op: am.allocate
  at: 15
  app: etl
  resize: [{container: etl/2, memory_mb: 6144}]
  note: The worker needs 6 GB.
- {op: node.heartbeat, node: "dn1:8041", note: "There is room. The node and the queue are charged at once."}
- {op: am.allocate, app: etl, note: "The AM gets a token for the new size, and has 60 s to show it to the node."}

- op: am.allocate
  at: 30
  app: etl
  ask: [{count: 1, memory_mb: 3072}]
  note: It never does. Meanwhile it asks for a 3 GB worker, which no longer fits.
- {op: node.heartbeat, node: "dn1:8041"}

- {op: am.allocate, at: 95, app: etl, note: "The token has expired, but the memory comes back only with this call."}
- {op: node.heartbeat, node: "dn1:8041", note: "Now the second worker fits."}
- {op: am.allocate, app: etl}
