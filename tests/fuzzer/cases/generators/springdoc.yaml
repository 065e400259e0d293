# In the manner of springdoc and Springfox, for Java.
openapi: 3.0.1
info: {title: OpenAPI definition, version: v0}
servers: [{url: "http://example.invalid:8080/bank", description: Generated server url}]
paths:
  /accounts:
    get:
      parameters:
        - {name: pageable, in: query, required: true, schema: {$ref: "#/components/schemas/Pageable"}}
      responses:
        "200": {description: OK, content: {"*/*": {schema: {$ref: "#/components/schemas/Page«Account»"}}}}
    post:
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Account"}}}}
      responses: {"200": {description: OK}}
  /accounts/{id}/statement:
    post:
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer, format: int64}}
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [file], properties: {file: {type: string, format: binary}}}
      responses: {"200": {description: OK}}
components:
  schemas:
    Pageable:
      type: object
      properties:
        page: {type: integer, format: int32, minimum: 0}
        size: {type: integer, format: int32, minimum: 1}
        sort: {type: array, items: {type: string}}
    Page«Account»: {type: object, properties: {content: {type: array, items: {$ref: "#/components/schemas/Account"}}}}
    Account:
      type: object
      required: [branch, holder, kind, tag, note, rate]
      properties:
        branch: {type: string, pattern: "[A-Z]{3}"}
        holder: {type: string, pattern: '\p{Alpha}+\p{Digit}{2}'}
        kind: {type: string, pattern: "(?i)giro|savings"}
        tag: {type: string, pattern: '^[a-z]++\Q.v\E[0-9]$'}
        note: {type: string, minLength: 0, maxLength: 2147483647}
        rate: {type: number, minimum: 0.0, exclusiveMinimum: true, maximum: 1.00, exclusiveMaximum: false}
        owners: {type: array, uniqueItems: true, maxItems: 2147483647, minItems: 1, items: {type: string}}
