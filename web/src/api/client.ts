import createClient from "openapi-fetch"
import type { components, paths } from "./generated"
import type { OperationRequest, Problem } from "./types"

type Schemas = components["schemas"]

export class ApiError extends Error {
  readonly code: Schemas["ErrorCode"]
  readonly problems: Problem[]

  constructor({ code, detail, problems = [] }: Pick<Schemas["ProblemDocument"], "code" | "detail" | "problems">) {
    super(detail)
    this.code = code
    this.problems = problems
  }
}

/** The request got no answer from the server itself. */
export class Unreachable extends ApiError {}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error))

let signedOut = () => {}

export function onSignedOut(handler: () => void) {
  signedOut = handler
}

async function call<T>(request: Promise<{ data?: T; error?: Schemas["ProblemDocument"]; response: Response }>) {
  const { data, error, response } = await request.catch(() => {
    throw new Unreachable({ code: "unavailable", detail: "The server cannot be reached." })
  })
  if (response.ok) return data as T
  if (response.status === 401) signedOut()
  if (error?.code) throw new ApiError(error)
  // A proxy's error page is no problem document.
  const Kind = [502, 503, 504].includes(response.status) ? Unreachable : ApiError
  throw new Kind({ code: "unavailable", detail: `The server answered ${response.status}.` })
}

/** An integer that a double would round becomes its digits, so that it is shown, and sent back, as it is. */
function keepDigits(_: string, value: unknown, { source = "" }: { source?: string } = {}) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? source : value
}

async function fetchExactly(request: Request): Promise<Response> {
  const response = await fetch(request)
  if (!response.ok || response.headers.get("content-type") !== "application/json") return response
  const text = await response.text()
  const exact = /\d{16}/.test(text) ? JSON.stringify(JSON.parse(text, keepDigits)) : text
  return new Response(exact, { status: response.status })
}

const { GET, PUT, POST, DELETE } = createClient<paths>({ fetch: fetchExactly })

const at = <Path>(path: Path) => ({ params: { path } })

export const api = {
  signIn: (token: string) => call(POST("/api/v1/session", { body: { token } })),
  signOut: () => call(DELETE("/api/v1/session")),
  session: () => call(GET("/api/v1/session")),
  tokens: () => call(GET("/api/v1/tokens")),
  createToken: (body: Schemas["TokenRequest"]) => call(POST("/api/v1/tokens", { body })),
  revokeToken: (name: string) => call(DELETE("/api/v1/tokens/{name}", at({ name }))),
  audit: (query: { project?: string; before?: string }) => call(GET("/api/v1/audit", { params: { query } })),
  runners: () => call(GET("/api/v1/runners")),
  unlock: (passphrase: string) => call(POST("/api/v1/unlock", { body: { passphrase } })),
  library: () => call(GET("/api/v1/library")),
  component: (type: string) => call(GET("/api/v1/library/components/{type}", at({ type }))),
  plugins: () => call(GET("/api/v1/plugins")),
  addPlugin: (body: { plugin: string; version?: string; name?: string }) => call(POST("/api/v1/plugins", { body })),
  projects: () => call(GET("/api/v1/projects")),
  deleteProject: (project: string) => call(DELETE("/api/v1/projects/{project}", at({ project }))),
  /** Resolves to false if it was there already. */
  async createProject(project: string) {
    const request = PUT("/api/v1/projects/{project}", at({ project }))
    await call(request)
    return (await request).response.status === 201
  },

  instances: (project: string) => call(GET("/api/v1/projects/{project}/instances", at({ project }))),
  annotations: (project: string) => call(GET("/api/v1/projects/{project}/annotations", at({ project }))),
  edit: (project: string, body: Schemas["EditRequest"]) =>
    call(POST("/api/v1/projects/{project}/edits", { ...at({ project }), body })),
  parse: (text: string) => call(POST("/api/v1/blueprints/parse", { body: { text } })),
  parseAnnotations: (text: string) => call(POST("/api/v1/blueprints/annotations", { body: { text } })),
  saveComponent: (project: string, body: { instanceIds: string[]; type: string; title: string; id: string }) =>
    call(POST("/api/v1/projects/{project}/components", { ...at({ project }), body })),
  secrets: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/secrets", at({ project, key }))),
  setSecrets: (project: string, key: string, body: Schemas["SecretChanges"]) =>
    call(PUT("/api/v1/projects/{project}/instances/{key}/secrets", { ...at({ project, key }), body })),
  outputs: (project: string, key: string, query: { showSecrets: boolean }) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/outputs", { params: { path: { project, key }, query } })),
  resources: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/resources", at({ project, key }))),
  children: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/children", at({ project, key }))),
  impact: (project: string, query: { key?: string; arg?: string } = {}) =>
    call(GET("/api/v1/projects/{project}/impact", { params: { path: { project }, query } })),
  orphans: (project: string) => call(GET("/api/v1/projects/{project}/orphans", at({ project }))),
  rotate: (project: string, key: string, name: string) =>
    call(POST("/api/v1/projects/{project}/instances/{key}/secrets/{name}/rotate", at({ project, key, name }))),
  forget: (project: string, key: string) =>
    call(POST("/api/v1/projects/{project}/instances/{key}/forget", at({ project, key }))),
  release: (project: string, key: string) =>
    call(POST("/api/v1/projects/{project}/instances/{key}/release", at({ project, key }))),

  plan: (project: string, body: OperationRequest) =>
    call(POST("/api/v1/projects/{project}/plans", { ...at({ project }), body })),
  launch: (project: string, body: OperationRequest) =>
    call(POST("/api/v1/projects/{project}/operations", { ...at({ project }), body })),
  operations: (project: string, query: { key?: string; before?: string; limit?: number } = {}) =>
    call(GET("/api/v1/projects/{project}/operations", { params: { path: { project }, query } })),
  operation: (project: string, id: string) =>
    call(GET("/api/v1/projects/{project}/operations/{id}", at({ project, id }))),
  cancel: (project: string, id: string) =>
    call(POST("/api/v1/projects/{project}/operations/{id}/cancel", at({ project, id }))),
  logs: (project: string, id: string, from: { offset: number; key?: string }, signal: AbortSignal) => {
    const params = { path: { project, id }, query: { ...from, follow: true, limit: 5000 } }
    return call(GET("/api/v1/projects/{project}/operations/{id}/logs", { params, signal }))
  },
  answer: (project: string, id: string, value: unknown) =>
    call(POST("/api/v1/projects/{project}/questions/{id}", { ...at({ project, id }), body: { value } })),
  dismiss: (project: string, id: string) =>
    call(DELETE("/api/v1/projects/{project}/questions/{id}", at({ project, id }))),
}
