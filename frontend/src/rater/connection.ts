// Requests in one person's name. They outlast a new sign-in by that person, and stop when someone else signs in.

/** Why the server cannot be asked now. */
export type Trouble = "offline" | "signed-out" | "other-person";

export class Unreachable extends Error {
  constructor(readonly trouble: Trouble) {
    super(trouble);
  }
}

/** The server itself said no. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const TIMEOUT_MS = 15_000;

export class Connection {
  /** Without a `csrf` token, the next request first asks who is signed in. */
  constructor(
    private readonly person: string,
    private csrf: string | null,
  ) {}

  async request<T>(method: string, url: string, body?: unknown): Promise<T> {
    if (this.csrf === null) await this.confirmPerson();
    try {
      return await this.send<T>(method, url, body);
    } catch (error) {
      if (!(error instanceof Refusal) || (error.status !== 403 && error.status !== 404)) throw error;
      // Both are also what a new sign-in in another tab looks like.
      await this.confirmPerson();
      return this.send<T>(method, url, body);
    }
  }

  private async confirmPerson(): Promise<void> {
    this.csrf = null;
    const session = await this.send<{ person: string; csrf: string }>("GET", "/session");
    if (session.person !== this.person) throw new Unreachable("other-person");
    this.csrf = session.csrf;
  }

  private async send<T>(method: string, url: string, body?: unknown): Promise<T> {
    const headers: Record<string, string> = { Accept: "application/json" };
    if (body !== undefined) Object.assign(headers, { "Content-Type": "application/json", "X-CSRF-Token": this.csrf });
    let response: Response;
    let answer;
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      response = await fetch(url, { method, headers, body: JSON.stringify(body), signal, cache: "no-store" });
      // A proxy's error page or a guest network's sign-in page is no JSON, and so never passes for an answer.
      answer = response.status === 204 ? null : await response.json();
    } catch {
      throw new Unreachable("offline");
    }
    if (response.ok) return answer;
    if (response.status === 401) {
      this.csrf = null;
      throw new Unreachable("signed-out");
    }
    if (response.status >= 500 || !answer?.error) throw new Unreachable("offline");
    throw new Refusal(response.status, answer.error.code, answer.error.message);
  }
}
