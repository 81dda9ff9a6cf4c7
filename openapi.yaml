openapi: 3.1.0
info:
  title: PiNose
  version: 0.1.0
paths:
  /detect:
    post:
      summary: Detect
      description: Score a response, or generate one and score it.
      operationId: detect
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DetectRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Detection'
        '422':
          description: Unprocessable Entity
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '504':
          description: Gateway Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
      security:
      - {}
      - bearer: []
      - header: []
  /detect/batch:
    post:
      summary: Detect Batch
      description: Each item is a body for /detect. Results keep their order, and
        a bad item fails alone.
      operationId: detect_batch
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BatchRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchReply'
        '422':
          description: Unprocessable Entity
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '504':
          description: Gateway Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
      security:
      - {}
      - bearer: []
      - header: []
  /v1/chat/completions:
    post:
      summary: Chat Completions
      description: OpenAI's chat route. Each choice carries the /detect result as
        `detection`.
      operationId: chat_completions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ChatRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema: {}
            text/event-stream: {}
        '400':
          description: Bad Request
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '502':
          description: Bad Gateway
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '504':
          description: Gateway Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
      security:
      - {}
      - bearer: []
      - header: []
  /v1/models:
    get:
      summary: Models
      description: The model that answers chats.
      operationId: models
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema: {}
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '502':
          description: Bad Gateway
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
      security:
      - {}
      - bearer: []
      - header: []
  /healthz:
    get:
      summary: Healthz
      description: Alive, even while loading. A 503 means that only a restart will
        help.
      operationId: healthz
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
  /readyz:
    get:
      summary: Readyz
      description: Loaded, warmed and taking work.
      operationId: readyz
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
  /info:
    get:
      summary: Info
      description: What is loaded, and the limits.
      operationId: info
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Info'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
      security:
      - {}
      - bearer: []
      - header: []
  /metrics:
    get:
      summary: Metrics
      description: For Prometheus.
      operationId: metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
  /:
    get:
      summary: Page
      description: A page for trying it.
      operationId: page
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
components:
  schemas:
    BatchReply:
      properties:
        results:
          items:
            anyOf:
            - $ref: '#/components/schemas/Detection'
            - $ref: '#/components/schemas/Failure'
          type: array
          title: Results
      type: object
      required:
      - results
      title: BatchReply
    Detection:
      properties:
        status:
          type: string
          enum:
          - scored
          - skipped
          title: Status
        factuality:
          anyOf:
          - type: number
          - type: 'null'
          title: Factuality
          description: The probability that the response is true; null if skipped.
        flagged:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Flagged
          description: Whether factuality is below the threshold; null if skipped.
        verdict:
          anyOf:
          - type: string
            enum:
            - likely_true
            - uncertain
            - likely_false
          - type: 'null'
          title: Verdict
          description: likely_false exactly when flagged. uncertain means that the
            model does not know. Null if skipped.
        basis:
          anyOf:
          - type: string
            enum:
            - knowledge
            - context
            - samples
          - type: 'null'
          title: Basis
          description: 'What the score rests on: the model''s knowledge, the documents,
            or other answers from the upstream.'
        support:
          anyOf:
          - type: string
            enum:
            - supported
            - contradicted
            - not_found
          - type: 'null'
          title: Support
          description: What the documents say of it. Null unless the basis is context.
        threshold:
          type: number
          title: Threshold
        response:
          type: string
          title: Response
          description: Exactly as sent, or as generated.
        generated:
          type: boolean
          title: Generated
        skip_reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Skip Reason
          description: empty, tool_call, code, reasoning, markup, refusal, greeting,
            question or not_a_claim.
        sentences:
          anyOf:
          - items:
              $ref: '#/components/schemas/SentenceScore'
            type: array
          - type: 'null'
          title: Sentences
          description: Null unless asked for.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
        model:
          type: string
          title: Model
        probe:
          type: string
          title: Probe
        timing_ms:
          $ref: '#/components/schemas/Timing'
      type: object
      required:
      - status
      - factuality
      - flagged
      - threshold
      - response
      - generated
      - skip_reason
      - sentences
      - warnings
      - model
      - probe
      - timing_ms
      title: Detection
      description: The verdict on one response.
    ErrorDetail:
      properties:
        code:
          type: string
          title: Code
        message:
          type: string
          title: Message
      type: object
      required:
      - code
      - message
      title: ErrorDetail
    ErrorReply:
      properties:
        error:
          $ref: '#/components/schemas/ErrorDetail'
      type: object
      required:
      - error
      title: ErrorReply
    Evidence:
      properties:
        source:
          type: string
          enum:
          - context
          - messages
          - question
          title: Source
          description: The request's field that holds it.
        index:
          type: integer
          title: Index
          description: Which document of context, or which message; 0 for the question.
        start:
          type: integer
          title: Start
        end:
          type: integer
          title: End
      type: object
      required:
      - source
      - index
      - start
      - end
      title: Evidence
      description: The passage that a sentence was checked against. Offsets count
        Unicode code points.
    Failure:
      properties:
        status:
          type: string
          const: error
          title: Status
          default: error
        error:
          $ref: '#/components/schemas/ErrorDetail'
      type: object
      required:
      - error
      title: Failure
      description: Stands in a batch's results for an item that could not be scored.
    Health:
      properties:
        status:
          type: string
          enum:
          - loading
          - ready
          - draining
          title: Status
      type: object
      required:
      - status
      title: Health
    Info:
      properties:
        version:
          type: string
          title: Version
        model:
          type: string
          title: Model
        revision:
          anyOf:
          - type: string
          - type: 'null'
          title: Revision
        layer:
          type: integer
          title: Layer
          description: The deepest layer that the probe reads, where a pass stops.
        device:
          type: string
          title: Device
        precision:
          type: string
          title: Precision
        generate:
          type: boolean
          title: Generate
        probe:
          type: string
          title: Probe
        threshold:
          type: number
          title: Threshold
        probe_card:
          additionalProperties: true
          type: object
          title: Probe Card
        limits:
          $ref: '#/components/schemas/Limits'
      type: object
      required:
      - version
      - model
      - revision
      - layer
      - device
      - precision
      - generate
      - probe
      - threshold
      - probe_card
      - limits
      title: Info
    Limits:
      properties:
        max_body_bytes:
          type: integer
          minimum: 1.0
          title: Max Body Bytes
          description: The largest request body.
          default: 4000000
        max_batch_items:
          type: integer
          minimum: 1.0
          title: Max Batch Items
          description: The most items in one /detect/batch.
          default: 128
        max_characters:
          type: integer
          minimum: 1.0
          title: Max Characters
          description: The most characters of text in one item.
          default: 100000
        max_input_tokens:
          type: integer
          minimum: 1.0
          title: Max Input Tokens
          description: The most tokens that the model reads for one item.
          default: 4096
        max_generated_tokens:
          type: integer
          minimum: 1.0
          title: Max Generated Tokens
          description: The highest max_tokens.
          default: 1024
        max_queue:
          type: integer
          minimum: 1.0
          title: Max Queue
          description: The most items waiting or in progress; more get 429.
          default: 256
        max_generations:
          type: integer
          minimum: 1.0
          title: Max Generations
          description: The most texts generated at once; others wait.
          default: 4
        request_timeout:
          type: number
          exclusiveMinimum: 0.0
          title: Request Timeout
          description: Seconds before a request gets 504.
          default: 120
        drain_timeout:
          type: integer
          minimum: 1.0
          title: Drain Timeout
          description: Seconds that admitted work gets after SIGTERM.
          default: 30
        stall_timeout:
          type: number
          exclusiveMinimum: 0.0
          title: Stall Timeout
          description: Seconds in one model step before liveness fails.
          default: 300
      type: object
      title: Limits
    SentenceScore:
      properties:
        start:
          type: integer
          title: Start
        end:
          type: integer
          title: End
        status:
          type: string
          enum:
          - scored
          - skipped
          title: Status
        factuality:
          anyOf:
          - type: number
          - type: 'null'
          title: Factuality
        flagged:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Flagged
        skip_reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Skip Reason
        verdict:
          anyOf:
          - type: string
            enum:
            - likely_true
            - uncertain
            - likely_false
          - type: 'null'
          title: Verdict
          description: likely_false exactly when flagged. uncertain means that the
            model does not know. Null if skipped.
        basis:
          anyOf:
          - type: string
            enum:
            - knowledge
            - context
            - samples
          - type: 'null'
          title: Basis
          description: 'What the score rests on: the model''s knowledge, the documents,
            or other answers from the upstream.'
        support:
          anyOf:
          - type: string
            enum:
            - supported
            - contradicted
            - not_found
          - type: 'null'
          title: Support
          description: What the documents say of it. Null unless the basis is context.
        evidence:
          anyOf:
          - $ref: '#/components/schemas/Evidence'
          - type: 'null'
          description: Null unless the basis is context.
      type: object
      required:
      - start
      - end
      - status
      - factuality
      - flagged
      title: SentenceScore
      description: The verdict on `response[start:end]`. Offsets count Unicode code
        points.
    Timing:
      properties:
        queue:
          type: number
          title: Queue
          default: 0.0
        generate:
          type: number
          title: Generate
          default: 0.0
        score:
          type: number
          title: Score
          default: 0.0
      type: object
      title: Timing
      description: Milliseconds spent waiting, generating and scoring.
    BatchRequest:
      additionalProperties: false
      properties:
        items:
          items:
            title: A DetectRequest, or else a failure
          title: Items
          type: array
      required:
      - items
      title: BatchRequest
      type: object
    ChatRequest:
      additionalProperties: true
      description: OpenAI's chat completion request. Unknown keys are ignored.
      properties:
        max_tokens:
          anyOf:
          - minimum: 1
            type: integer
          - type: 'null'
          default: null
          description: The most tokens to generate.
          title: Max Tokens
        temperature:
          anyOf:
          - maximum: 2
            minimum: 0
            type: number
          - type: 'null'
          default: null
          title: Temperature
        top_p:
          anyOf:
          - exclusiveMinimum: 0
            maximum: 1
            type: number
          - type: 'null'
          default: null
          title: Top P
        seed:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          title: Seed
        stop:
          anyOf:
          - maxLength: 256
            minLength: 1
            type: string
          - items:
              maxLength: 256
              minLength: 1
              type: string
            maxItems: 16
            type: array
          - type: 'null'
          default: null
          title: Stop
        messages:
          items:
            $ref: '#/components/schemas/Message'
          minItems: 1
          title: Messages
          type: array
        max_completion_tokens:
          anyOf:
          - minimum: 1
            type: integer
          - type: 'null'
          default: null
          title: Max Completion Tokens
        stream:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          title: Stream
        stream_options:
          anyOf:
          - $ref: '#/components/schemas/StreamOptions'
          - type: 'null'
          default: null
      required:
      - messages
      title: ChatRequest
      type: object
    DetectRequest:
      additionalProperties: false
      description: A `response` to score, with or without its `question`; a `question`
        to answer first; or `messages`.
      examples:
      - question: Who wrote Moby-Dick?
        response: Jane Austen.
      properties:
        max_tokens:
          anyOf:
          - minimum: 1
            type: integer
          - type: 'null'
          default: null
          description: The most tokens to generate.
          title: Max Tokens
        temperature:
          anyOf:
          - maximum: 2
            minimum: 0
            type: number
          - type: 'null'
          default: null
          title: Temperature
        top_p:
          anyOf:
          - exclusiveMinimum: 0
            maximum: 1
            type: number
          - type: 'null'
          default: null
          title: Top P
        seed:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          title: Seed
        stop:
          anyOf:
          - maxLength: 256
            minLength: 1
            type: string
          - items:
              maxLength: 256
              minLength: 1
              type: string
            maxItems: 16
            type: array
          - type: 'null'
          default: null
          title: Stop
        question:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Question
        response:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Response
        messages:
          anyOf:
          - items:
              $ref: '#/components/schemas/Message'
            minItems: 1
            type: array
          - type: 'null'
          default: null
          title: Messages
        context:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
          - type: 'null'
          default: null
          description: Documents that must support each claim.
          title: Context
        grounding:
          anyOf:
          - enum:
            - auto
            - strict
            - 'off'
            type: string
          - type: 'null'
          default: null
          description: 'auto: documents in the messages judge the claims that they
            settle. strict: every claim needs their support. off: the model''s knowledge
            alone.'
          title: Grounding
        threshold:
          anyOf:
          - maximum: 1
            minimum: 0
            type: number
          - type: 'null'
          default: null
          description: 'Flag below this. Default: the probe''s own.'
          title: Threshold
        sentences:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          description: Add a score for each sentence.
          title: Sentences
      title: DetectRequest
      type: object
    Message:
      description: One turn, in OpenAI's shape. Other keys are ignored.
      properties:
        role:
          enum:
          - system
          - developer
          - user
          - assistant
          - tool
          - function
          title: Role
          type: string
        content:
          anyOf:
          - type: string
          - items:
              $ref: '#/components/schemas/Part'
            type: array
          - type: 'null'
          default: null
          title: Content
        tool_calls:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          default: null
          title: Tool Calls
        function_call:
          default: null
          title: Function Call
      required:
      - role
      title: Message
      type: object
    Part:
      properties:
        type:
          title: Type
          type: string
        text:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Text
      required:
      - type
      title: Part
      type: object
    StreamOptions:
      properties:
        include_usage:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          title: Include Usage
      title: StreamOptions
      type: object
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
    header:
      type: apiKey
      in: header
      name: x-api-key
