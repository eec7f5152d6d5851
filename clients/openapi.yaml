openapi: 3.1.0
info:
  title: sandbox-gc
  version: "1"
  description: |
    The daemon's Unix socket, /run/sandbox-gc/api.sock under the shipped systemd unit. The caller
    must be root or the daemon's user.

    Status 200 means that the call was carried out, whatever the outcomes. Later releases add
    fields, outcomes and reasons, so a client must ignore those that it does not know.

    Paths are absolute. A name that is not UTF-8 has a twin field that ends in _base64, with its
    exact bytes. A request may give the twin alone.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://localhost

paths:
  /v1/schedule:
    post:
      operationId: schedule
      summary: Have trees removed after a delay. Answers once the deadlines are durable.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [in]
              properties:
                paths: {$ref: "#/components/schemas/Paths"}
                paths_base64: {$ref: "#/components/schemas/PathsBase64"}
                in: {type: string, description: The delay. A negative one is due now., examples: [7d]}
                cgroup:
                  type: string
                  description: A cgroup to reap first. Without it, an earlier deadline's is kept.
                cgroup_base64: {$ref: "#/components/schemas/Base64"}
                kill: {type: boolean, description: Kill what is in it. An earlier deadline's is not kept.}
      responses:
        "200":
          description: The new deadlines. A path that does not exist gets none, unless it has a cgroup.
          content: {application/json: {schema: {$ref: "#/components/schemas/Pending"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/unschedule:
    post:
      operationId: unschedule
      summary: Cancel a path's own deadline, and with it those above. During its removal, the call waits.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                path: {type: string}
                path_base64: {$ref: "#/components/schemas/Base64"}
      responses:
        "200":
          description: What was cancelled, and whether the path can be used again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Unscheduled"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/remove:
    post:
      operationId: remove
      summary: Collect trees now, as the command rm does.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                paths: {$ref: "#/components/schemas/Paths"}
                paths_base64: {$ref: "#/components/schemas/PathsBase64"}
                dry_run: {type: boolean}
                cgroup: {type: string, description: "A cgroup to reap first. While it stays, so do the trees."}
                cgroup_base64: {$ref: "#/components/schemas/Base64"}
                kill: {type: boolean, description: Kill what is in it.}
      responses:
        "200":
          description: What became of each tree.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/unmount:
    post:
      operationId: unmount
      summary: Unmount all at or below paths, and delete nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                paths: {$ref: "#/components/schemas/Paths"}
                paths_base64: {$ref: "#/components/schemas/PathsBase64"}
                dry_run: {type: boolean}
      responses:
        "200":
          description: What became of each tree.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/restore:
    post:
      operationId: restore
      summary: Bring back trees that grace has set aside.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                paths: {$ref: "#/components/schemas/Paths"}
                paths_base64: {$ref: "#/components/schemas/PathsBase64"}
      responses:
        "200":
          description: What became of each path.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/prune:
    post:
      operationId: prune
      summary: Collect now what is due within a window.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [within]
              properties:
                within: {type: string, examples: [2d]}
      responses:
        "200":
          description: What became of each tree.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sweep:
    post:
      operationId: sweep
      summary: Collect what policy dooms.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                root:
                  type: string
                  description: >-
                    A root that is not configured gets the defaults at the top of the configuration.
                    Without one, the call covers each configured root, what is due, and leaked cgroups.
                root_base64: {$ref: "#/components/schemas/Base64"}
                dry_run: {type: boolean}
      responses:
        "200":
          description: What became of each sandbox.
          content: {application/json: {schema: {$ref: "#/components/schemas/Sweep"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/pending:
    get:
      operationId: pending
      summary: List the deadlines.
      responses:
        "200":
          description: The deadlines, soonest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Pending"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/history:
    get:
      operationId: history
      summary: List what became of paths at or below one.
      parameters:
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/Path"
        - $ref: "#/components/parameters/PathBase64"
        - name: limit
          in: query
          description: Only the newest so many; with after, the first so many.
          schema: {type: integer, minimum: 1}
        - name: since
          in: query
          description: Only what happened in this last stretch of time. It does not go with after.
          schema: {type: string, examples: [1d]}
      responses:
        "200":
          description: The events, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/events:
    get:
      operationId: events
      summary: Follow the history at or below a path, also what other processes add. Without after, from now.
      parameters:
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/Path"
        - $ref: "#/components/parameters/PathBase64"
      responses:
        "200":
          description: One JSON object to a line, for as long as the client reads. An error is the last line.
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Event"
                  - $ref: "#/components/schemas/Trimmed"
                  - $ref: "#/components/schemas/Error"
        default: {$ref: "#/components/responses/Error"}

  /v1/status:
    get:
      operationId: status
      summary: Show how full each root is, and what is in it.
      responses:
        "200":
          description: The roots and the ledger.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/du:
    get:
      operationId: du
      summary: Show who holds the disk of one root, or of each that is configured.
      parameters:
        - {name: root, in: query, schema: {type: string}}
        - {name: root_base64, in: query, schema: {$ref: "#/components/schemas/Base64"}}
      responses:
        "200":
          description: What the command du prints as JSON.
          content: {application/json: {schema: {$ref: "#/components/schemas/Space"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/explain:
    get:
      operationId: explain
      summary: Say why a path stays or goes, and when.
      parameters:
        - $ref: "#/components/parameters/Path"
        - $ref: "#/components/parameters/PathBase64"
      responses:
        "200":
          description: The decision of a dry run.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/leases:
    get:
      operationId: leases
      summary: List the leases that stand.
      responses:
        "200":
          description: The leases, by path.
          content: {application/json: {schema: {$ref: "#/components/schemas/Leases"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/leases/create:
    post:
      operationId: createLease
      summary: Record a new sandbox and its cgroup, and then make both.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                root: {type: string, description: The directory to make it in.}
                root_base64: {$ref: "#/components/schemas/Base64"}
                name: {type: string, description: "Without one, it follows from the key."}
                key: {type: string, description: "The same key gives the same lease. Another, while the name is taken, 409."}
                cgroup_parent: {type: string, description: "Without one, the cgroup of pid, or of the caller."}
                cgroup_parent_base64: {$ref: "#/components/schemas/Base64"}
                pid: {type: integer, description: The lease stands while this process lives.}
                ttl: {type: string, description: In place of pid. The lease stands for so long., examples: [5m]}
                keep: {type: string, description: For how long the files stay if nobody releases it., default: 0s}
      responses:
        "200":
          description: The lease.
          content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/leases/renew:
    post:
      operationId: renewLease
      summary: Have a lease stand for so long from now.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [ttl]
              properties:
                path: {type: string}
                path_base64: {$ref: "#/components/schemas/Base64"}
                key: {type: string, description: "If given, a lease with another key is refused."}
                ttl: {type: string}
      responses:
        "200":
          description: The lease.
          content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/leases/release:
    post:
      operationId: releaseLease
      summary: Kill what is left of the job, unmount, and delete the sandbox or give it a deadline.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                path: {type: string}
                path_base64: {$ref: "#/components/schemas/Base64"}
                key: {type: string, description: "If given, a lease with another key is refused."}
                keep: {type: string, description: For how long the files stay., default: 0s}
      responses:
        "200":
          description: What became of the sandbox, with the job's final usage.
          content: {application/json: {schema: {$ref: "#/components/schemas/Released"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/cgroups/create:
    post:
      operationId: createCgroup
      summary: Make a cgroup that never existed before.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                parent: {type: string, description: The cgroup to make it in.}
                parent_base64: {$ref: "#/components/schemas/Base64"}
                name: {type: string, description: How its name starts. It gets a random suffix.}
      responses:
        "200":
          description: Its directory.
          content: {application/json: {schema: {$ref: "#/components/schemas/NewCgroup"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/cgroups/usage:
    get:
      operationId: cgroupUsage
      summary: Take one reading of a cgroup's directory, or of a process's cgroups.
      parameters:
        - $ref: "#/components/parameters/Path"
        - $ref: "#/components/parameters/PathBase64"
        - name: pid
          in: query
          description: In place of path, for a caller in the daemon's pid namespace.
          schema: {type: integer, minimum: 1}
      responses:
        "200":
          description: The reading.
          content: {application/json: {schema: {$ref: "#/components/schemas/Reading"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/cgroups/reap:
    post:
      operationId: reapCgroups
      summary: Read the final usage of cgroups, and remove them.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                paths: {$ref: "#/components/schemas/Paths"}
                paths_base64: {$ref: "#/components/schemas/PathsBase64"}
                kill: {type: boolean, description: First kill what is inside.}
                dry_run: {type: boolean}
      responses:
        "200":
          description: What became of each cgroup.
          content: {application/json: {schema: {$ref: "#/components/schemas/Reaping"}}}
        default: {$ref: "#/components/responses/Error"}

components:
  parameters:
    After: {name: after, in: query, description: Only events with a higher id., schema: {type: integer, minimum: 0}}
    Path: {name: path, in: query, schema: {type: string}}
    PathBase64: {name: path_base64, in: query, schema: {$ref: "#/components/schemas/Base64"}}

  responses:
    Error:
      description: |
        400: bad input, an unknown field, a protected path or a damaged ledger. Nothing was touched.
        403: the caller is neither root nor the daemon's user.
        404, 405: no such route, or another method.
        408, 413: the body did not arrive in time, or has more than 1 MiB.
        409: the name that a lease asks for is taken.
        500: the ledger or the kernel failed.
        503: a limit is reached, or the call was interrupted by a stop or a reload. Try again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Schema: {const: 1}
    Base64: {type: string, contentEncoding: base64}
    Paths: {type: array, items: {type: string}, description: With paths_base64 there must be at least one.}
    PathsBase64: {type: array, items: {$ref: "#/components/schemas/Base64"}}
    Time: {type: string, format: date-time}
    Figure: {type: [integer, "null"], description: Null if it is unknown.}
    Reason:
      type: [string, "null"]
      description: Why it stays. The manual's page on troubleshooting lists them.
      examples: [in-use, pinned]

    Error:
      type: object
      required: [schema, error]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        error: {type: string}

    Named:
      type: object
      required: [path]
      properties:
        path: {type: string}
        path_base64: {$ref: "#/components/schemas/Base64"}

    Deadline:
      allOf: [{$ref: "#/components/schemas/Named"}]
      required: [due, attempts, reason, cgroup, kill]
      properties:
        due: {$ref: "#/components/schemas/Time"}
        attempts: {type: integer, description: How often it was due and stayed.}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string}
        cgroup: {type: [string, "null"]}
        cgroup_base64: {$ref: "#/components/schemas/Base64"}
        kill: {type: boolean}

    Pending:
      type: object
      required: [schema, pending]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        pending: {type: array, items: {$ref: "#/components/schemas/Deadline"}}

    Unscheduled:
      type: object
      required: [schema, cancelled, reusable, unscheduled]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        cancelled: {type: boolean, description: "False if the path had no deadline, is gone, or is being removed."}
        reusable: {type: boolean, description: "False while a lease stands, the deadline's cgroup has a process, a parent is due, or a removal may touch it."}
        detail: {type: string, description: Why it is not reusable.}
        unscheduled: {type: array, items: {$ref: "#/components/schemas/Deadline"}}

    Result:
      allOf: [{$ref: "#/components/schemas/Named"}]
      required: [outcome, reason]
      properties:
        outcome: {type: string, examples: [removed, would-remove, absent, kept, failed, set-aside]}
        reason: {$ref: "#/components/schemas/Reason"}
        action: {type: [string, "null"], examples: [delete, set-aside, unmount], description: Null for what stays.}
        motive: {type: [string, "null"], examples: [hand, deadline, age, budget, pressure, leftover]}
        detail: {type: string}
        pids: {type: array, items: {type: integer}, description: The processes that keep it.}
        bytes: {$ref: "#/components/schemas/Figure"}
        usage: {$ref: "#/components/schemas/Usage"}

    Mount:
      type: object
      required: [mount_id, target]
      properties:
        mount_id: {type: integer}
        target: {type: string}
        target_base64: {$ref: "#/components/schemas/Base64"}
        result: {type: string, examples: [unmounted]}

    Report:
      type: object
      required: [schema, dry_run, sandboxes, unmounts, totals]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        dry_run: {type: boolean}
        sandboxes: {type: array, items: {$ref: "#/components/schemas/Result"}}
        unmounts: {type: array, items: {$ref: "#/components/schemas/Mount"}}
        totals:
          type: object
          description: A count for each outcome, and the entries and bytes that went.
          required: [removed, would_remove, absent, kept, failed, entries, bytes]
          additionalProperties: {$ref: "#/components/schemas/Figure"}

    Root:
      allOf: [{$ref: "#/components/schemas/Named"}]
      required: [layout, problem, disk]
      properties:
        layout: {type: string}
        problem: {type: [string, "null"]}
        warnings: {type: array, items: {type: string}}
        disk:
          type: [object, "null"]
          properties:
            used_bytes: {$ref: "#/components/schemas/Figure"}
            total_bytes: {$ref: "#/components/schemas/Figure"}
            blocks_used: {type: [number, "null"], description: A share from 0 to 1.}
            inodes_used: {type: [number, "null"], description: A share from 0 to 1.}

    Sweep:
      allOf: [{$ref: "#/components/schemas/Report"}]
      required: [roots, cgroups]
      properties:
        roots: {type: array, items: {$ref: "#/components/schemas/Root"}}
        cgroups: {type: array, items: {$ref: "#/components/schemas/Result"}}

    Event:
      allOf: [{$ref: "#/components/schemas/Result"}]
      required: [id, at, cause, entries, unmounts]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        id: {type: integer, description: It only grows.}
        at: {$ref: "#/components/schemas/Time"}
        cause: {type: string, examples: [rm, sweep, deadline, prune, pin, unpin]}
        actor: {type: [string, "null"], description: The user who ran the command or called the socket.}
        command: {type: [string, "null"], description: "The start of the command line, or the route and the caller's pid."}
        rule: {type: [string, "null"], description: The policy or deadline that chose the path.}
        entries: {$ref: "#/components/schemas/Figure"}
        unmounts: {type: array, items: {$ref: "#/components/schemas/Mount"}}

    Trimmed:
      type: object
      description: Events after this id may be missing. The stream goes on with the oldest that there is.
      required: [schema, trimmed, after]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        trimmed: {const: true}
        after: {type: integer}

    History:
      type: object
      required: [schema, history]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        history: {type: array, items: {$ref: "#/components/schemas/Event"}}
        trimmed: {type: boolean, description: "With after: whether events after it may be missing."}
        next: {type: integer, description: "With after: the id to go on from."}

    Status:
      type: object
      required: [schema, roots, pending, overdue, quarantined]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        roots:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/Root"}]
            required: [sandboxes, ages, dangling_mounts, trash, last_sweep]
            properties:
              sandboxes: {type: array, items: {$ref: "#/components/schemas/Result"}}
              ages:
                type: array
                items:
                  type: object
                  properties:
                    age: {type: string, examples: [1h to 6h]}
                    count: {type: integer}
              dangling_mounts: {type: array, items: {$ref: "#/components/schemas/Mount"}}
              unused_volumes: {type: array, items: {$ref: "#/components/schemas/Named"}}
              trash: {type: array, items: {$ref: "#/components/schemas/Result"}}
              set_aside:
                type: array
                items:
                  allOf: [{$ref: "#/components/schemas/Named"}]
                  properties:
                    location: {type: string, description: Where the tree lies now.}
                    location_base64: {$ref: "#/components/schemas/Base64"}
                    at: {$ref: "#/components/schemas/Time"}
                    until: {$ref: "#/components/schemas/Time"}
              last_sweep: {type: [string, "null"], format: date-time}
        pending: {type: integer}
        overdue: {type: array, items: {$ref: "#/components/schemas/Deadline"}}
        quarantined:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/Named"}]
            properties:
              since: {$ref: "#/components/schemas/Time"}
              attempts: {type: integer}
              detail: {type: string}

    Explanation:
      allOf: [{$ref: "#/components/schemas/Result"}]
      required: [schema, sandbox, rule, facts, goes_at, when, history]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        sandbox: {type: string, description: The sandbox that holds the path.}
        sandbox_base64: {$ref: "#/components/schemas/Base64"}
        rule: {type: string}
        facts: {type: object, additionalProperties: {type: string}}
        goes_at: {type: [string, "null"], format: date-time}
        when: {type: string}
        history:
          description: The path's last event.
          oneOf: [{$ref: "#/components/schemas/Event"}, {type: "null"}]

    Usage:
      type: [object, "null"]
      properties:
        cpu_usec: {$ref: "#/components/schemas/Figure"}
        cpu_user_usec: {$ref: "#/components/schemas/Figure"}
        cpu_system_usec: {$ref: "#/components/schemas/Figure"}
        memory_bytes: {$ref: "#/components/schemas/Figure"}
        memory_peak_bytes: {$ref: "#/components/schemas/Figure"}
        working_set_bytes: {$ref: "#/components/schemas/Figure"}
        oom_kills: {$ref: "#/components/schemas/Figure"}
        tasks: {$ref: "#/components/schemas/Figure"}
        io_read_bytes: {$ref: "#/components/schemas/Figure"}
        io_write_bytes: {$ref: "#/components/schemas/Figure"}

    Lease:
      allOf: [{$ref: "#/components/schemas/Named"}]
      required: [cgroup, key, pid, expires]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        cgroup: {type: [string, "null"], description: Null if none could be made.}
        cgroup_base64: {$ref: "#/components/schemas/Base64"}
        key: {type: string}
        pid: {type: [integer, "null"]}
        expires: {type: [string, "null"], format: date-time}

    Leases:
      type: object
      required: [schema, leases]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        leases: {type: array, items: {$ref: "#/components/schemas/Lease"}}

    Released:
      allOf: [{$ref: "#/components/schemas/Result"}]
      required: [schema, usage]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}

    Space:
      type: object
      required: [schema, sandboxes, owners, reclaimable_bytes, filesystems, problems]
      additionalProperties: true
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        sandboxes:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/Named"}]
            required: [bytes, entries, uid, outcome, reason, due]
            additionalProperties: true
        reclaimable_bytes: {type: integer}

    NewCgroup:
      allOf: [{$ref: "#/components/schemas/Named"}]
      required: [schema]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}

    Reading:
      type: object
      required: [schema, state, usage]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        state: {enum: [ok, gone, root]}
        usage: {$ref: "#/components/schemas/Usage"}

    Reaping:
      type: object
      required: [schema, dry_run, cgroups]
      properties:
        schema: {$ref: "#/components/schemas/Schema"}
        dry_run: {type: boolean}
        cgroups: {type: array, items: {$ref: "#/components/schemas/Result"}}
