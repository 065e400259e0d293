# In the manner of @nestjs/swagger.
openapi: 3.0.0
info: {title: Cats, description: "", version: "1.0", contact: {}}
tags: []
servers: []
paths:
  /cats:
    post:
      parameters: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CreateCatDto"}}}}
      responses: {"201": {description: ""}}
      security: [{bearer: []}]
  /cats/{id}:
    get:
      parameters:
        - {name: id, required: true, in: path, schema: {type: number}}
        - {name: order, required: true, in: query, schema: {enum: [ASC, DESC], type: string}}
        - {name: page, required: true, in: query, schema: {$ref: "#/components/schemas/Object"}}
        - {name: x-tenant, required: true, in: header, schema: {}}
      responses: {default: {description: ""}}
  /cats/{id}/photo:
    delete:
      parameters: []
      responses: {"200": {description: ""}}
components:
  securitySchemes: {bearer: {scheme: bearer, bearerFormat: JWT, type: http}}
  schemas:
    Object: {type: object, properties: {}}
    CreateCatDto:
      type: object
      required: [name, age, bornAt, nickname, toys, ownerId]
      properties:
        name: {type: string, example: Kitty}
        age: {type: number, example: "3"}
        bornAt: {format: date-time, type: string, example: 2020-01-01}
        nickname: {type: object, nullable: true, example: Puss}
        toys: {type: array, items: {type: string}, example: ball}
        ownerId: {type: number}
