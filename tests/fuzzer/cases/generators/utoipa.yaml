# In the manner of utoipa and schemars, for Rust.
openapi: 3.1.0
info: {title: jobs, description: "", license: {name: ""}, version: 0.1.0}
paths:
  /jobs:
    post:
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
      responses: {"201": {description: ""}}
  /jobs/{id}/input:
    put:
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer, format: int64, minimum: 0}}
        - {name: label, in: query, required: false, schema: {type: [string, "null"]}}
      requestBody:
        required: true
        content: {application/octet-stream: {schema: {type: array, items: {type: integer, format: int32, minimum: 0}}}}
      responses: {"204": {description: ""}}
  /blobs/{*key}:
    get:
      parameters:
        - {name: key, in: path, required: true, schema: {type: string}}
      responses: {"200": {description: "", content: {application/octet-stream: {}}}}
components:
  schemas:
    Job:
      allOf:
        - $ref: "#/components/schemas/Common"
        - type: object
          required: [action, range, retries, payload]
          properties:
            action: {$ref: "#/components/schemas/Action"}
            range: {type: array, items: false, prefixItems: [{type: integer, format: uint8}, {type: string}]}
            retries: {type: integer, format: uint, minimum: 0.0}
            payload: true
            after: {oneOf: [{type: "null"}, {$ref: "#/components/schemas/Job"}]}
    Common: {type: object, required: [name], properties: {name: {type: string}}}
    Action:
      oneOf:
        - {type: string, enum: [Stop]}
        - {type: object, required: [Move], additionalProperties: false, properties: {Move: {type: object, required: [x], properties: {x: {type: number, format: float}}}}}
