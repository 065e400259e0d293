# In the manner of swag, for Go.
swagger: "2.0"
info: {title: "", contact: {}, version: ""}
host: ""
basePath: /api/v1
schemes: []
paths:
  /parcels:
    get:
      parameters:
        - {name: Authorization, in: header, type: string, required: true, default: Bearer <Add access token here>}
        - {name: state, in: query, type: array, items: {type: string, enum: [packed, sent]}, collectionFormat: multi, required: true, minItems: 2, maxItems: 2}
        - {name: "ids[]", in: query, type: array, items: {type: integer}, collectionFormat: csv}
        - {name: since, in: query, type: string, format: dateTime}
      responses:
        "200":
          description: OK
          schema:
            allOf:
              - $ref: "#/definitions/web.Reply-array_model_Parcel"
              - {type: object, properties: {data: {type: array, items: {$ref: "#/definitions/example_com_post_internal_model.Parcel"}}}}
    post:
      consumes: [application/json]
      parameters:
        - {name: request, in: body, required: true, schema: {$ref: "#/definitions/example_com_post_internal_model.Parcel"}}
      responses: {"201": {description: Created}}
  /parcels/{id}/label:
    post:
      consumes: [multipart/form-data]
      parameters:
        - {name: id, in: path, type: integer, required: true}
        - {name: file, in: formData, type: file, required: true}
        - {name: pages, in: formData, type: array, items: {type: file}, collectionFormat: csv, required: true, minItems: 2}
      responses: {"204": {description: No Content}}
definitions:
  web.Reply-array_model_Parcel: {type: object, properties: {code: {type: integer}, data: {}}}
  time.Duration: {type: integer, enum: [-9223372036854775808, 9223372036854775807, 1, 1000, 1000000], x-enum-varnames: [minDuration, maxDuration, Nanosecond, Microsecond, Millisecond]}
  model.Size: {type: integer, enum: [0, 1, 2], x-enum-varnames: [Small, Medium, Large]}
  example_com_post_internal_model.Parcel:
    type: object
    required: [size, email, sent_at]
    properties:
      size: {description: How large, minimum: 1, allOf: [{$ref: "#/definitions/model.Size"}], example: 2}
      email: {type: string}
      sent_at: {type: string}
      hold: {$ref: "#/definitions/time.Duration"}
      extra: {type: object, additionalProperties: true}
