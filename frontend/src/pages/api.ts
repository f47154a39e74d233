// @ts-expect-error The package has no types.
import SwaggerUI from "swagger-ui-dist/swagger-ui-es-bundle.js";
import { csrfToken } from "../app/api";

SwaggerUI({
  url: "/openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  requestInterceptor: (request: { headers: Record<string, string> }) => {
    request.headers["X-CSRF-Token"] = csrfToken();
    return request;
  },
});
