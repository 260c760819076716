openapi: 3.0.3
info: {title: Refund assistant, version: "1"}
servers: [{url: "http://127.0.0.1:8700"}]
paths:
  /refunds:
    post:
      operationId: askForRefund
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [message, order_total, days_late]
              properties:
                message: {type: string, maxLength: 500}
                order_total: {type: number, minimum: 0, example: 80}
                days_late: {type: integer, minimum: 0, maximum: 60, example: 9}
      responses:
        "200":
          description: The decision
          content:
            application/json:
              schema:
                type: object
                required: [reply, refund]
                properties:
                  reply: {type: string}
                  refund: {type: number, minimum: 0}
