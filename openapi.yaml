openapi: 3.1.0
info:
  title: PiNose
  version: 0.2.0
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
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '422':
          description: Unprocessable Entity
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '502':
          description: Bad Gateway
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '504':
          description: Gateway Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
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
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '422':
          description: Unprocessable Entity
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '502':
          description: Bad Gateway
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '504':
          description: Gateway Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
      security:
      - {}
      - bearer: []
      - header: []
  /feedback:
    post:
      summary: Feedback
      description: Label one of this policy's answers. The label is appended beside
        the audit log.
      operationId: feedback
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Feedback'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FeedbackReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '404':
          description: Not Found
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '422':
          description: Unprocessable Entity
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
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
              schema:
                $ref: '#/components/schemas/ChatReply'
            text/event-stream: {}
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            X-Factuality:
              $ref: '#/components/headers/X-Factuality'
            X-Verdict:
              $ref: '#/components/headers/X-Verdict'
            X-Action:
              $ref: '#/components/headers/X-Action'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          description: Bad Request
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '502':
          description: Bad Gateway
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '504':
          description: Gateway Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
      security:
      - {}
      - bearer: []
      - header: []
  /v1/responses:
    post:
      summary: Responses
      description: OpenAI's Responses API, with --upstream. All but `pinose` is relayed,
        and the reply gains `detection`.
      operationId: responses
      requestBody:
        content:
          application/json:
            schema:
              type: object
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResponsesReply'
            text/event-stream: {}
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            X-Factuality:
              $ref: '#/components/headers/X-Factuality'
            X-Verdict:
              $ref: '#/components/headers/X-Verdict'
            X-Action:
              $ref: '#/components/headers/X-Action'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '400':
          description: Bad Request
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '404':
          description: Not Found
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '413':
          description: Request Entity Too Large
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '429':
          description: Too Many Requests
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '502':
          description: Bad Gateway
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
        '504':
          description: Gateway Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
      security:
      - {}
      - bearer: []
      - header: []
  /v1/models:
    get:
      summary: Models
      description: The model that answers chats. With --upstream, it is relayed as
        it is.
      operationId: models
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                additionalProperties: true
                type: object
                title: Response Models
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '502':
          description: Bad Gateway
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
      security:
      - {}
      - bearer: []
      - header: []
  /beta/litellm_basic_guardrail_api:
    post:
      summary: Litellm Guardrail
      description: Keeps a chat's messages, and then rules on its answers as the caller's
        policy says.
      operationId: litellm_guardrail
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GuardrailRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GuardrailReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '408':
          description: Request Timeout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '500':
          description: Internal Server Error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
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
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
  /readyz:
    get:
      summary: Readyz
      description: Loaded, warmed and taking work. With --vllm, that server is well
        too.
      operationId: readyz
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
  /info:
    get:
      summary: Info
      description: What is loaded, the caller's policy, and the limits.
      operationId: info
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Info'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '503':
          description: Service Unavailable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
            Retry-After:
              $ref: '#/components/headers/Retry-After'
      security:
      - {}
      - bearer: []
      - header: []
  /metrics:
    get:
      summary: Metrics
      description: For Prometheus. With --policies it needs the key of --api-key,
        except on loopback.
      operationId: metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            text/plain:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '401':
          description: Unauthorized
          content:
            text/plain:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
      security:
      - {}
      - bearer: []
      - header: []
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
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            text/html:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
  /docs:
    get:
      summary: Docs
      description: The API's reference.
      operationId: docs
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
        '403':
          description: Forbidden
          content:
            text/html:
              schema:
                $ref: '#/components/schemas/ErrorReply'
          headers:
            X-Request-Id:
              $ref: '#/components/headers/X-Request-Id'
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
    BatchRequest:
      properties:
        items:
          items:
            $ref: '#/components/schemas/DetectRequest'
          type: array
          title: Items
      additionalProperties: false
      type: object
      required:
      - items
      title: BatchRequest
    ChatChoice:
      properties:
        detection:
          anyOf:
          - $ref: '#/components/schemas/Detection'
          - $ref: '#/components/schemas/Unscored'
          - type: 'null'
          title: Detection
          description: In a stream, beside the finish_reason.
        sentence:
          anyOf:
          - $ref: '#/components/schemas/SentenceScore'
          - type: 'null'
          description: Only in a stream, with --stream-verdicts.
      additionalProperties: true
      type: object
      title: ChatChoice
      description: OpenAI's choice, and what PiNose adds to it.
    ChatReply:
      properties:
        choices:
          items:
            $ref: '#/components/schemas/ChatChoice'
          type: array
          title: Choices
      additionalProperties: true
      type: object
      required:
      - choices
      title: ChatReply
      description: OpenAI's chat completion, or one chunk of a stream.
    ChatRequest:
      properties:
        max_tokens:
          anyOf:
          - type: integer
            minimum: 1.0
          - type: 'null'
          title: Max Tokens
          description: The most tokens to generate.
        temperature:
          anyOf:
          - type: number
            maximum: 2.0
            minimum: 0.0
          - type: 'null'
          title: Temperature
        top_p:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Top P
        seed:
          anyOf:
          - type: integer
          - type: 'null'
          title: Seed
        stop:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - items:
              type: string
              maxLength: 256
              minLength: 1
            type: array
            maxItems: 16
          - type: 'null'
          title: Stop
        messages:
          items:
            $ref: '#/components/schemas/Message'
          type: array
          minItems: 1
          title: Messages
        max_completion_tokens:
          anyOf:
          - type: integer
            minimum: 1.0
          - type: 'null'
          title: Max Completion Tokens
        stream:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Stream
        stream_options:
          anyOf:
          - $ref: '#/components/schemas/StreamOptions'
          - type: 'null'
        pinose:
          anyOf:
          - $ref: '#/components/schemas/Overrides'
          - type: 'null'
      additionalProperties: true
      type: object
      required:
      - messages
      title: ChatRequest
      description: OpenAI's chat completion request. Unknown keys are ignored. With
        --upstream, all but `pinose` is relayed.
    ContextDocument:
      properties:
        text:
          type: string
          title: Text
        id:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          title: Id
          description: Comes back with the evidence.
      type: object
      required:
      - text
      title: ContextDocument
      description: A document and its id. A LangChain document or a LlamaIndex node
        may stand in its place.
    DetectRequest:
      properties:
        max_tokens:
          anyOf:
          - type: integer
            minimum: 1.0
          - type: 'null'
          title: Max Tokens
          description: The most tokens to generate.
        temperature:
          anyOf:
          - type: number
            maximum: 2.0
            minimum: 0.0
          - type: 'null'
          title: Temperature
        top_p:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Top P
        seed:
          anyOf:
          - type: integer
          - type: 'null'
          title: Seed
        stop:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - items:
              type: string
              maxLength: 256
              minLength: 1
            type: array
            maxItems: 16
          - type: 'null'
          title: Stop
        context:
          anyOf:
          - type: string
          - items:
              anyOf:
              - type: string
              - $ref: '#/components/schemas/ContextDocument'
            type: array
          - type: 'null'
          title: Context
          description: Documents that must support each claim. [] means that retrieval
            found nothing.
        grounding:
          anyOf:
          - type: string
            enum:
            - auto
            - strict
            - 'off'
          - type: 'null'
          title: Grounding
          description: 'auto: documents in the messages judge the claims that they
            settle. strict: every claim needs their support. off: the model''s knowledge
            alone.'
        trusted_roles:
          anyOf:
          - items:
              type: string
              enum:
              - system
              - developer
              - user
              - assistant
              - tool
              - function
            type: array
            maxItems: 16
          - type: 'null'
          title: Trusted Roles
          description: 'The roles whose messages may be documents. system covers developer,
            and tool covers any tool''s result. Default: all but assistant.'
        threshold:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Threshold
          description: 'Flag below this. Default: the probe''s own.'
        question:
          anyOf:
          - type: string
          - type: 'null'
          title: Question
        response:
          anyOf:
          - type: string
          - type: 'null'
          title: Response
        messages:
          anyOf:
          - items:
              $ref: '#/components/schemas/Message'
            type: array
            minItems: 1
          - type: 'null'
          title: Messages
        sentences:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Sentences
          description: Add a score for each sentence.
        metadata:
          anyOf:
          - additionalProperties:
              type: string
              maxLength: 512
            propertyNames:
              maxLength: 64
            type: object
            maxProperties: 16
          - type: 'null'
          title: Metadata
          description: Short strings for the audit row and the trace.
      additionalProperties: false
      type: object
      title: DetectRequest
      description: A `response` to score, with or without its `question`; a `question`
        to answer first; or `messages`.
      examples:
      - question: Can I return my boots?
        response: You can return them within 30 days.
        context:
        - text: Unworn boots can be returned within 45 days.
          id: returns.md
        sentences: true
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
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: Why, in one line, where code and not a head settled it.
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
      examples:
      - status: scored
        factuality: 0.02
        flagged: true
        verdict: likely_false
        basis: context
        support: contradicted
        reason: null
        threshold: 0.3
        response: You can return them within 30 days.
        generated: false
        skip_reason: null
        sentences:
        - start: 0
          end: 35
          text: You can return them within 30 days.
          status: scored
          factuality: 0.02
          flagged: true
          skip_reason: null
          verdict: likely_false
          basis: context
          support: contradicted
          evidence:
            source: context
            index: 0
            start: 0
            end: 44
            text: Unworn boots can be returned within 45 days.
            id: returns.md
          spans:
          - start: 27
            end: 29
          reason: null
        warnings: []
        model: HuggingFaceTB/SmolLM3-3B
        probe: smollm3-3b
        timing_ms:
          queue: 1.0
          generate: 0.0
          score: 400.0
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
        text:
          anyOf:
          - type: string
          - type: 'null'
          title: Text
          description: The passage itself.
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Its document's id, if it was sent with one.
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
    Feedback:
      properties:
        request_id:
          type: string
          pattern: ^[A-Za-z0-9_-]{1,64}(\.[0-9]{1,9})?$
          title: Request Id
          description: The reply's X-Request-Id. For a batch's item, add a dot and
            its position, from 0.
        label:
          type: boolean
          title: Label
          description: True if it was right.
        sentence:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 0.0
          - type: string
            maxLength: 4000
            minLength: 1
          - type: 'null'
          title: Sentence
          description: 'Its position in sentences, from 0, or its text. Default: the
            whole answer.'
        choice:
          type: integer
          maximum: 1000000.0
          minimum: 0.0
          title: Choice
          description: Which of a chat's answers is meant.
          default: 0
      additionalProperties: false
      type: object
      required:
      - request_id
      - label
      title: Feedback
      description: Says whether an answer, or one of its sentences, was right.
    FeedbackReply:
      properties:
        status:
          type: string
          const: recorded
          title: Status
      type: object
      required:
      - status
      title: FeedbackReply
    GuardrailReply:
      properties:
        action:
          type: string
          enum:
          - NONE
          - BLOCKED
          - GUARDRAIL_INTERVENED
          title: Action
        blocked_reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Blocked Reason
        texts:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Texts
          description: The answers, with notices added.
        stream_holdback_chars:
          anyOf:
          - items:
              type: integer
            type: array
          - type: 'null'
          title: Stream Holdback Chars
          description: The length of each text's notice.
      type: object
      required:
      - action
      title: GuardrailReply
    GuardrailRequest:
      properties:
        input_type:
          type: string
          enum:
          - request
          - response
          title: Input Type
        texts:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Texts
        structured_messages:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Structured Messages
        litellm_call_id:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          title: Litellm Call Id
      type: object
      required:
      - input_type
      title: GuardrailRequest
      description: LiteLLM's other fields, such as who the user is, are neither read
        nor logged.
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
        policy:
          type: string
          title: Policy
        probe:
          type: string
          title: Probe
        threshold:
          type: number
          title: Threshold
          description: 'The one in force: the policy''s, or else the probe''s own.'
        on_flag:
          type: string
          title: On Flag
        on_error:
          type: string
          title: On Error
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
      - policy
      - probe
      - threshold
      - on_flag
      - on_error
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
        max_json_values:
          type: integer
          minimum: 1.0
          title: Max Json Values
          description: The most JSON values in one request body.
          default: 100000
        max_batch_items:
          type: integer
          minimum: 1.0
          title: Max Batch Items
          description: The most items in one /detect/batch.
          default: 128
        max_messages:
          type: integer
          minimum: 1.0
          title: Max Messages
          description: The most messages in one item.
          default: 2048
        max_parts:
          type: integer
          minimum: 1.0
          title: Max Parts
          description: The most content parts in one item's messages.
          default: 4096
        max_documents:
          type: integer
          minimum: 1.0
          title: Max Documents
          description: The most documents in one item's context.
          default: 1024
        max_characters:
          type: integer
          minimum: 1.0
          title: Max Characters
          description: The most characters of one item's question, answer or prompt.
          default: 200000
        max_context_characters:
          type: integer
          minimum: 1.0
          title: Max Context Characters
          description: The most characters of one item's documents and earlier messages.
          default: 1000000
        max_input_tokens:
          type: integer
          minimum: 1.0
          title: Max Input Tokens
          description: The most tokens of one item's own text.
          default: 20480
        max_read_tokens:
          type: integer
          minimum: 1.0
          title: Max Read Tokens
          description: The most tokens that the model reads to score one item, documents
            included.
          default: 524288
        max_generated_tokens:
          type: integer
          minimum: 1.0
          title: Max Generated Tokens
          description: The highest max_tokens.
          default: 1024
        max_reply_bytes:
          type: integer
          minimum: 1.0
          title: Max Reply Bytes
          description: The largest chat reply from the upstream.
          default: 64000000
        max_queue:
          type: integer
          minimum: 1.0
          title: Max Queue
          description: The most items waiting or in progress; more get 429.
          default: 256
        max_queue_bytes:
          type: integer
          minimum: 1.0
          title: Max Queue Bytes
          description: The most bytes of request bodies held at once; more get 429.
          default: 256000000
        max_generations:
          type: integer
          minimum: 1.0
          title: Max Generations
          description: 'The most texts generated at once. Default: 4, or 64 on vLLM.'
          default: 4
        header_timeout:
          type: number
          exclusiveMinimum: 0.0
          title: Header Timeout
          description: Seconds that a connection has to send its headers.
          default: 10
        request_timeout:
          type: number
          exclusiveMinimum: 0.0
          title: Request Timeout
          description: Seconds before a request gets 504. Unless it is set, long answers
            get more.
          default: 120
        upstream_timeout:
          type: number
          exclusiveMinimum: 0.0
          title: Upstream Timeout
          description: Seconds that the upstream has for a whole reply.
          default: 600
        second_opinion_timeout:
          type: number
          exclusiveMinimum: 0.0
          title: Second Opinion Timeout
          description: Seconds to wait for a second opinion.
          default: 20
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
          description: Seconds in one model step before the server exits.
          default: 300
      type: object
      title: Limits
      description: What bounds the cost of a request. An item is one body for /detect,
        or one answer of a chat.
    Message:
      properties:
        role:
          type: string
          enum:
          - system
          - developer
          - user
          - assistant
          - tool
          - function
          title: Role
        content:
          anyOf:
          - type: string
          - items:
              $ref: '#/components/schemas/Part'
            type: array
          - type: 'null'
          title: Content
        parts:
          anyOf:
          - items:
              $ref: '#/components/schemas/Part'
            type: array
          - type: 'null'
          title: Parts
          description: The content, as Vercel's UI messages hold it.
        tool_calls:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Tool Calls
        function_call:
          title: Function Call
        tool_call_id:
          title: Tool Call Id
      type: object
      required:
      - role
      title: Message
      description: One turn, in OpenAI's, Anthropic's or Vercel's shape. Beside its
        content, other keys are ignored.
    Overrides:
      properties:
        context:
          anyOf:
          - type: string
          - items:
              anyOf:
              - type: string
              - $ref: '#/components/schemas/ContextDocument'
            type: array
          - type: 'null'
          title: Context
          description: Documents that must support each claim. [] means that retrieval
            found nothing.
        grounding:
          anyOf:
          - type: string
            enum:
            - auto
            - strict
            - 'off'
          - type: 'null'
          title: Grounding
          description: 'auto: documents in the messages judge the claims that they
            settle. strict: every claim needs their support. off: the model''s knowledge
            alone.'
        trusted_roles:
          anyOf:
          - items:
              type: string
              enum:
              - system
              - developer
              - user
              - assistant
              - tool
              - function
            type: array
            maxItems: 16
          - type: 'null'
          title: Trusted Roles
          description: 'The roles whose messages may be documents. system covers developer,
            and tool covers any tool''s result. Default: all but assistant.'
        threshold:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Threshold
          description: 'Flag below this. Default: the probe''s own.'
      additionalProperties: false
      type: object
      title: Overrides
      description: How this chat's answers are checked, as far as its policy allows.
        The fields are those of /detect.
    Part:
      properties:
        type:
          type: string
          title: Type
        text:
          anyOf:
          - type: string
          - type: 'null'
          title: Text
      additionalProperties: true
      type: object
      required:
      - type
      title: Part
      description: Text, reasoning, a tool's call or result, or other media.
    ResponsesReply:
      properties:
        detection:
          anyOf:
          - $ref: '#/components/schemas/Detection'
          - $ref: '#/components/schemas/Unscored'
          title: Detection
      additionalProperties: true
      type: object
      required:
      - detection
      title: ResponsesReply
      description: OpenAI's response. In a stream, the last event holds it.
    SentenceScore:
      properties:
        start:
          type: integer
          title: Start
        end:
          type: integer
          title: End
        text:
          anyOf:
          - type: string
          - type: 'null'
          title: Text
          description: The sentence as it was written. Null if it was withheld.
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
          description: Null unless the documents speak of it.
        spans:
          anyOf:
          - items:
              $ref: '#/components/schemas/Span'
            type: array
          - type: 'null'
          title: Spans
          description: The words at fault. Null unless the basis is context, and null
            if likely_true.
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: Why, in one line, where code and not a head settled it.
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
    Span:
      properties:
        start:
          type: integer
          title: Start
        end:
          type: integer
          title: End
      type: object
      required:
      - start
      - end
      title: Span
      description: The words `response[start:end]`. Offsets count Unicode code points.
    StreamOptions:
      properties:
        include_usage:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Include Usage
      type: object
      title: StreamOptions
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
    Unscored:
      properties:
        status:
          type: string
          const: unscored
          title: Status
          default: unscored
        factuality:
          type: 'null'
          title: Factuality
        flagged:
          type: 'null'
          title: Flagged
        verdict:
          type: 'null'
          title: Verdict
        error:
          $ref: '#/components/schemas/ErrorDetail'
      type: object
      required:
      - error
      title: Unscored
      description: Stands in place of the detection of a chat's answer that could
        not be scored.
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
    header:
      type: apiKey
      in: header
      name: x-api-key
  headers:
    X-Request-Id:
      description: The request's own X-Request-Id, or else a new one. The log and
        the audit log have it too.
      schema:
        type: string
    Retry-After:
      description: Seconds to wait before trying again.
      schema:
        type: string
    X-Factuality:
      description: The score, skipped or unscored. Not on a stream.
      schema:
        type: string
    X-Verdict:
      description: The verdict, skipped or unscored. Not on a stream.
      schema:
        type: string
    X-Action:
      description: The strongest action taken. Not on a stream.
      schema:
        type: string
