// Calls the API. An error has the reply's `status`, or none if no reply came.
import { leave } from "./updates.js";

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// `body` is JSON as text, or a FormData.
export async function call(method, path, body, id) {
  const headers = typeof body === "string" ? { "content-type": "application/json" } : {};
  if (id) headers["idempotency-key"] = id;
  const lost = () => {
    throw new Error("The server did not answer, so this may or may not have worked.");
  };
  const reply = await fetch(path, { method, body, headers }).catch(lost);
  const result = await reply.json().catch(() => (reply.ok ? lost() : {}));
  if (reply.ok) return result;
  if (reply.status === 401) leave();
  throw Object.assign(new Error(result.error ?? `The server answered with status ${reply.status}.`), { status: reply.status });
}

export function withFiles(fields, files) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    body.append(name, typeof value === "string" ? value : JSON.stringify(value));
  }
  for (const [path, file] of files) body.append("files", file, path);
  return body;
}
