# In the manner of grpc-gateway, for Go.
swagger: "2.0"
info: {title: library.proto, version: version not set}
consumes: [application/json]
produces: [application/json]
paths:
  /v1/{name}:
    get:
      parameters:
        - {name: name, in: path, required: true, type: string, pattern: "shelves/[^/]+/books/[^/]+"}
      responses: {"200": {description: A successful response.}}
  /v1/{name_1}:archive:
    post:
      parameters:
        - {name: name_1, in: path, required: true, type: string, pattern: "shelves/[^/]+"}
        - {name: body, in: body, required: true, schema: {type: object}}
      responses: {"200": {description: A successful response.}}
  /v1/{parent=shelves/*}/books:
    post:
      parameters:
        - {name: parent, in: path, required: true, type: string}
        - {name: book, in: body, required: true, schema: {$ref: "#/definitions/v1Book"}}
        - {name: options.validateOnly, in: query, required: false, type: boolean}
      responses: {"200": {description: A successful response.}}
definitions:
  v1Genre: {type: string, enum: [GENRE_UNSPECIFIED, POETRY, PROSE], default: GENRE_UNSPECIFIED}
  v1Book:
    type: object
    required: [genre, pages, cover]
    properties:
      name: {type: string, readOnly: true}
      genre: {$ref: "#/definitions/v1Genre"}
      pages: {type: string, format: int64}
      cover: {type: string, format: byte}
      details: {type: array, items: {type: object, $ref: "#/definitions/protobufAny"}}
  protobufAny: {type: object, properties: {"@type": {type: string}}, additionalProperties: {}}
