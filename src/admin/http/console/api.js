// Calls the broker's JSON API. The login is kept in this module's memory and nowhere else.

const PATIENCE_MS = 20_000;

let authorization = "";

export class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

export function setLogin(user, password) {
  const utf8 = new TextEncoder().encode(`${user}:${password}`);
  authorization = `Basic ${btoa(String.fromCharCode(...utf8))}`;
}

export async function get(resource, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== ""));
  let response;
  let answer;
  try {
    response = await fetch(`api/${resource}?${query}`, {
      headers: { authorization },
      // Keeps the browser from prompting for a login, and from remembering one.
      credentials: "omit",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    throw new Refusal(0, "The broker does not answer.");
  }
  if (response.ok) return answer;
  // Trying a stale password every second would lock its user out.
  if (response.status === 401)
    dispatchEvent(new CustomEvent("loginrefused", { detail: answer.error.reason }));
  throw new Refusal(response.status, answer.error.reason);
}
