# In the manner of Swashbuckle and ASP.NET Core.
openapi: 3.0.4
info: {title: Shop.Api | v1, version: "1.0"}
paths:
  /api/v{version}/Orders:
    post:
      parameters:
        - {name: version, in: path, required: true, schema: {type: string}}
        - {name: Filter.Name, in: query, schema: {type: string}}
      requestBody:
        content:
          application/json-patch+json: {schema: {$ref: "#/components/schemas/Shop.Wrapper`1[[Shop.Order, Shop, Version=1.0.0.0]]"}}
          application/json: {schema: {$ref: "#/components/schemas/Shop.Wrapper`1[[Shop.Order, Shop, Version=1.0.0.0]]"}}
          text/json: {schema: {$ref: "#/components/schemas/Shop.Wrapper`1[[Shop.Order, Shop, Version=1.0.0.0]]"}}
          application/*+json: {schema: {$ref: "#/components/schemas/Shop.Wrapper`1[[Shop.Order, Shop, Version=1.0.0.0]]"}}
      responses:
        "200": {description: OK, content: {text/plain: {schema: {type: string}}, application/json: {schema: {type: string}}}}
  /api/Receipts:
    post:
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required: [Scans, Tags]
              properties:
                Scans: {type: array, minItems: 2, items: {type: string, format: binary}}
                Tags: {type: array, minItems: 2, items: {type: string}}
            encoding: {Scans: {style: form}, Tags: {style: form}}
      responses: {"200": {description: OK}}
components:
  schemas:
    Shop.Wrapper`1[[Shop.Order, Shop, Version=1.0.0.0]]:
      type: object
      additionalProperties: false
      required: [count, window, phone, price, payment]
      properties:
        count: {type: [integer, string], format: int32, pattern: '^-?(?:0|[1-9]\d*)$'}
        window: {type: string, format: date-span}
        phone: {type: string, format: tel, minLength: 1}
        price: {type: number, format: double, minimum: 0.01, maximum: 1.7976931348623157E+308}
        payment: {$ref: "#/components/schemas/Payment"}
        lines: {type: array, nullable: true, items: {$ref: "#/components/schemas/Line"}}
        spare: {type: array, items: {$ref: "#/components/schemas/Shop.Wrapper`1[[Shop.Order, Shop, Version=1.0.0.0]]/properties/lines/items"}}
    Line: {type: object, additionalProperties: false, properties: {sku: {type: string, nullable: true}}}
    Payment:
      type: object
      required: [$type]
      additionalProperties: false
      properties: {$type: {type: string}}
      discriminator: {propertyName: $type, mapping: {card: "#/components/schemas/Card"}}
    Card:
      allOf:
        - $ref: "#/components/schemas/Payment"
        - {type: object, additionalProperties: false, required: [holder], properties: {holder: {type: string}}}
