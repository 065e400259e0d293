openapi: 3.1.0
info: {title: Load benchmark, version: "1"}
paths:
  /profile:
    get:
      responses:
        "200": &user
          description: A user
          content:
            application/json:
              schema: {$ref: "#/components/schemas/User"}
  /traced:
    get:
      responses:
        "200": *user
  /users:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [username, email, age]
              properties:
                username: {type: string, minLength: 3, maxLength: 40}
                email: {type: string, format: email}
                age: {type: integer, minimum: 18, maximum: 120}
      responses:
        "201": *user
  /users/{id}:
    delete:
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: Deleted}
  /users/{id}/confirm:
    post:
      parameters:
        - &key {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: Confirmed}
  /items: &list
    get:
      responses:
        "200": {description: All of them}
  /items/{id}: &one
    get:
      parameters: [*key]
      responses:
        "200": *user
  /team:
    get:
      responses:
        "200":
          description: 22 KB of users
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/User"}}
  /books: *list
  /books/{id}: *one
components:
  schemas:
    User:
      type: object
      required: [id, username, email, age, active, roles, address]
      additionalProperties: false
      properties:
        id: {type: string, minLength: 32, maxLength: 32}
        username: {type: string, minLength: 3, maxLength: 40}
        email: {type: string, format: email}
        age: {type: integer, minimum: 18, maximum: 120}
        active: {type: boolean}
        roles: {type: array, items: {enum: [reader, writer, admin]}}
        address:
          type: object
          required: [city, postcode]
          properties:
            city: {type: string}
            postcode: {type: string}
