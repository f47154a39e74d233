// Requests from a page to the REST API.

/** A refusal by the server, or a failure to reach it. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly field: string | null = null,
  ) {
    super(message);
  }
}

export function csrfToken(): string {
  return document.querySelector<HTMLMetaElement>("meta[name=csrf]")?.content ?? "";
}

/** Sends FormData as it is and anything else as JSON. Gives the answer's JSON, or null if it has none. */
export async function api<Answer>(method: string, url: string, body?: unknown): Promise<Answer> {
  const headers: Record<string, string> = { "X-CSRF-Token": csrfToken(), Accept: "application/json" };
  const isJson = body !== undefined && !(body instanceof FormData);
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(url, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(() => {
    throw new ApiError("The server cannot be reached. Check your connection and try again.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401) {
    throw new ApiError("You are signed out. Copy what you typed, then reload this page to sign in.");
  }
  if (answer?.error) throw new ApiError(answer.error.message, answer.error.field);
  throw new ApiError(`The server refused this (${response.status} ${response.statusText}).`);
}
