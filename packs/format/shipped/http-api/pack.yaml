format_version: 1
name: rubric/http-api
version: 1.1.0
description: Error format, no leaked internals and security headers, for any HTTP API.
