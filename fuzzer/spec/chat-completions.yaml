openapi: 3.1.0
info: {title: Chat completions, version: "1"}
servers: [{url: /v1}]
paths:
  /models:
    get:
      responses:
        "200": {description: The models that it serves}
  /chat/completions:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [model, messages]
              properties:
                model: {type: string, examples: [default]}
                messages:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [role, content]
                    properties:
                      role: {enum: [user, system, assistant]}
                      content: {type: string}
                max_tokens: {type: integer, minimum: 1, maximum: 4096}
                temperature: {type: number, minimum: 0, maximum: 2}
                stream: {type: boolean}
                stream_options:
                  type: object
                  properties:
                    include_usage: {type: boolean}
      responses:
        "200":
          description: An answer, whole or piece by piece
          content:
            application/json:
              schema: &answer
                type: object
                required: [choices]
                properties:
                  choices: {type: array}
            text/event-stream:
              schema: *answer
        4XX: {description: Refused}
