openapi: 3.1.0
info:
  title: toolwitness
  description: The audit trail of an LLM agent. Text from agents is data, so escape it wherever you show it.
servers:
  - {url: /, description: The project default}
  - {url: "/p/{project}", description: Another project, variables: {project: {default: default}}}
security: [{reviewer: []}]
paths:
  /v1/events:
    post:
      operationId: sendEvents
      summary: Keep and judge events. The ingest token chooses the project.
      security: [{ingest: []}, {}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {anyOf: [{$ref: "#/components/schemas/Event"}, {type: array, items: {$ref: "#/components/schemas/Event"}}]}
          application/jsonl: {}
      responses:
        "200":
          description: They are durable.
          content: {application/json: {schema: {$ref: "#/components/schemas/Accepted"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/traces:
    post:
      operationId: exportTraces
      summary: Take OpenTelemetry traces by OTLP.
      security: [{ingest: []}, {}]
      requestBody: &export
        required: true
        content: {application/x-protobuf: {}, application/json: {}}
      responses: &exported
        "200": {description: An OTLP export response in the request's encoding.}
        default: {description: An OTLP status. Send it again after a 503.}
  /v1/logs:
    post:
      operationId: exportLogs
      summary: Take OpenTelemetry logs by OTLP.
      security: [{ingest: []}, {}]
      requestBody: *export
      responses: *exported
  /v1/metrics:
    post:
      operationId: exportMetrics
      summary: Take OpenTelemetry metrics by OTLP. They are counted and dropped.
      security: [{ingest: []}, {}]
      requestBody: *export
      responses: *exported
  /api/v1/findings:
    get:
      operationId: listFindings
      summary: List findings, the newest first. Without verdict and review, the unreviewed blocks.
      x-filters: true
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: after, in: query, description: As `next` gives it., schema: {type: string}}
      responses:
        "200":
          description: A page of them.
          content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}
  /api/v1/findings/{id}:
    get:
      operationId: getFinding
      summary: One finding with its reviews. 410 if it was reviewed and then withdrawn.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200":
          description: The finding.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReviewedFinding"}}}
  /api/v1/findings/{id}/explanation:
    get:
      operationId: explainFinding
      summary: A finding with its causes, its effects and the transcript around it.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200":
          description: The explanation.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
  /api/v1/findings/{id}/repair:
    get:
      operationId: getRepair
      summary: What would mend the finding's history. 404 if none was recorded.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200":
          description: The repair.
          content: {application/json: {schema: {$ref: "#/components/schemas/Repair"}}}
  /api/v1/findings/{id}/example:
    get:
      operationId: getExample
      summary: A small file in which `check` finds the same. For admins, and recorded.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: The file., content: {application/octet-stream: {}}}
  /api/v1/findings/{id}/reviews:
    post:
      operationId: addReview
      summary: Decide whether a finding is right. Repeating it adds nothing.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewReview"}}}
      responses:
        "201":
          description: The review.
          content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}
  /api/v1/conversations:
    get:
      operationId: searchConversations
      summary: Search, or without q list the latest.
      x-filters: true
      parameters:
        - {name: q, in: query, schema: {type: string, maxLength: 500}}
        - {name: page, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: Up to 50.
          content: {application/json: {schema: {$ref: "#/components/schemas/Conversations"}}}
  /api/v1/transcript:
    get:
      operationId: readTranscript
      summary: Up to 30 events of a conversation, each with the messages that it adds.
      parameters:
        - {name: conversation, in: query, required: true, schema: {type: string}}
        - {name: from, in: query, schema: {type: integer, minimum: 1, default: 1}}
      responses:
        "200":
          description: The events.
          content: {application/json: {schema: {$ref: "#/components/schemas/Transcript"}}}
  /api/v1/originals:
    get:
      operationId: getOriginal
      summary: An event's original. For admins, and recorded.
      parameters:
        - {name: conversation, in: query, required: true, schema: {type: string}}
        - {name: digest, in: query, required: true, description: Its SHA-256 in hex., schema: {type: string}}
      responses:
        "200": {description: The file., content: {application/octet-stream: {}}}
  /api/v1/problems:
    get:
      operationId: listProblems
      summary: List the problems. The filters choose the findings that are counted.
      x-filters: true
      parameters:
        - {name: status, in: query, schema: {enum: &statuses [regressed, open, acknowledged, fixed, muted]}}
        - {name: sort, in: query, schema: {enum: [harm, conversations, findings, cost, recency], default: harm}}
      responses:
        "200":
          description: All that match.
          content: {application/json: {schema: {$ref: "#/components/schemas/Problems"}}}
  /api/v1/problems/{id}:
    get:
      operationId: getProblem
      summary: One problem with its statuses.
      x-filters: true
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200":
          description: The problem.
          content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
  /api/v1/problems/{id}/statuses:
    post:
      operationId: addStatus
      summary: Give a problem a status.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewStatus"}}}
      responses:
        "201":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
  /api/v1/openapi.json:
    get:
      operationId: getOpenApi
      summary: This document.
      security: []
      responses:
        "200":
          description: The document.
          content: {application/json: {schema: {type: object}}}
  /healthz:
    get:
      operationId: health
      summary: Whether the process answers.
      security: []
      responses:
        "200": {description: "Yes.", content: {text/plain: {}}}
  /readyz:
    get:
      operationId: readiness
      summary: Whether it can do its work.
      security: []
      responses:
        "200": {description: "Yes.", content: {text/plain: {}}}
        "503": {description: Not now.}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics in Prometheus's text format.
      security: []
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}
components:
  securitySchemes:
    ingest: {type: http, scheme: bearer, description: An ingest token. On loopback there may be none.}
    reviewer: {type: http, scheme: bearer, description: "A reviewer's token, or the store's access token."}
  parameters:
    id: {name: id, in: path, required: true, description: Whole or its first four or more characters., schema: {type: string}}
  responses:
    Refusal:
      description: What was wrong. After a 503, send it again.
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}}}}}
  schemas:
    Accepted:
      type: object
      properties:
        accepted: {type: integer}
        unreadable: {type: integer}
        problems: {type: array, items: {$ref: "#/components/schemas/Unreadable"}}
    Unreadable:
      type: object
      properties:
        line: {type: integer}
        reason: {type: string}
        detail: {type: string}
    Findings:
      type: object
      properties:
        total: {type: integer}
        findings: {type: array, items: {$ref: "#/components/schemas/ReviewedFinding"}}
        next: {type: [string, "null"]}
    ReviewedFinding:
      type: object
      allOf: [{$ref: "#/components/schemas/Finding"}]
      properties:
        outcome: {type: [string, "null"]}
        withdrawn: {type: boolean}
        reviews: {type: array, items: {$ref: "#/components/schemas/Review"}}
    NewReview:
      type: object
      required: [decision]
      properties:
        decision: {enum: [correct, incorrect, unsure]}
        note: {type: string}
        reviewer: {type: string}
        verdict: {enum: [blocked, unobservable, passed]}
        reason: {type: string}
    Review:
      type: object
      properties:
        finding: {type: string}
        reviewer: {type: string}
        time: {type: string, format: date-time}
        decision: {enum: [correct, incorrect, unsure]}
        note: {type: string}
        stale: {type: boolean}
        seen: {type: object}
    Explanation:
      type: object
      properties:
        finding: {$ref: "#/components/schemas/ReviewedFinding"}
        rule: {type: [string, "null"]}
        likely_cause: {type: [string, "null"]}
        story: {type: string}
        causes: {type: array, items: {$ref: "#/components/schemas/Link"}}
        effects: {type: array, items: {$ref: "#/components/schemas/Link"}}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    Link:
      type: object
      properties:
        id: {type: string}
        verdict: {enum: [blocked, unobservable, passed]}
        check: {type: string}
        reason: {type: string}
        message: {type: string}
        action: {type: string}
    Step:
      type: object
      properties:
        number: {type: integer}
        id: {type: string}
        type: {type: string}
        time: {type: string, format: date-time}
        seq: {type: [integer, "null"]}
        agent: {type: [string, "null"]}
        source: {type: string}
        digest: {type: string}
        summary: {type: string}
        messages: {type: array, items: {type: string}}
    Transcript:
      type: object
      properties:
        conversation: {type: string}
        events: {type: integer}
        next_from: {type: [integer, "null"]}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    Repair:
      type: object
      properties:
        conversation: {type: string}
        event: {type: string}
        digest: {type: string}
        dialect: {type: string}
        edits: {type: array, items: {type: object}}
        patch: {type: array, items: {type: object}}
        unmended: {type: array, items: {type: object}}
        warnings: {type: array, items: {type: string}}
    Conversations:
      type: object
      properties:
        conversations: {type: array, items: {$ref: "#/components/schemas/Hit"}}
        notice: {type: [string, "null"]}
        next: {type: [string, "null"]}
    Hit:
      type: object
      properties:
        conversation: {type: string}
        matched: {type: [string, "null"]}
        passage: {type: string}
        marks: {type: array, items: {type: array, items: {type: integer}}}
        time: {type: string, format: date-time}
        agents: {type: array, items: {type: string}}
        users: {type: array, items: {type: string}}
        blocked: {type: integer}
        unobservable: {type: integer}
    Problems:
      type: object
      properties:
        total: {type: integer}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Problem:
      type: object
      properties:
        id: {type: string}
        summary: {type: string}
        status: {enum: *statuses}
        check: {type: string}
        reason: {type: string}
        action: {type: string}
        agent: {type: [string, "null"]}
        tool: {type: [string, "null"]}
        cause: {type: [string, "null"]}
        verdict: {enum: [blocked, unobservable, passed]}
        findings: {type: integer}
        conversations: {type: integer}
        users: {type: integer}
        blocks: {type: integer}
        stopped: {type: integer}
        went_through: {type: integer}
        correct: {type: integer}
        incorrect: {type: integer}
        share_correct: {type: [number, "null"]}
        first_seen: {type: string, format: date-time}
        last_seen: {type: string, format: date-time}
        first_release: {type: [string, "null"]}
        last_release: {type: [string, "null"]}
        trend: {type: object, additionalProperties: {type: integer}}
        tokens: {type: [integer, "null"]}
        cost: {type: [number, "null"], description: In US dollars and without unpriced_tokens.}
        unpriced_tokens: {type: integer}
        statuses: {type: array, items: {$ref: "#/components/schemas/Status"}}
    NewStatus:
      type: object
      required: [status]
      properties:
        status: {enum: [open, acknowledged, fixed, muted]}
        note: {type: string}
        reviewer: {type: string}
        until: {type: string}
    Status:
      type: object
      properties:
        problem: {type: string}
        status: {enum: [open, acknowledged, fixed, muted]}
        changed_by: {type: string}
        note: {type: string}
        time: {type: string, format: date-time}
        until: {type: [string, "null"]}
