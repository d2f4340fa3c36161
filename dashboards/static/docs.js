// The OpenAPI page.

SwaggerUIBundle({ url: "/api/openapi.json", dom_id: "#swagger", validatorUrl: null, defaultModelsExpandDepth: -1 });
