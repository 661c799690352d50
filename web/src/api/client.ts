import createClient from "openapi-fetch"
import type { components, paths } from "./generated"
import type { OperationRequest, Problem } from "./types"

type Schemas = components["schemas"]

/** An instance's key, and the identity of the card that it lies in. An orphan has none. */
export type Subject = { key: string; identity: Schemas["InstanceIdentity"] | undefined }

export class ApiError extends Error {
  readonly code: Schemas["ErrorCode"]
  readonly problems: Problem[]

  constructor({ code, detail, problems = [] }: Pick<Schemas["ProblemDocument"], "code" | "detail" | "problems">) {
    super(detail)
    this.code = code
    this.problems = problems
  }
}

/** A network error or a gateway's 502, 503 or 504: the request did not get the server's own answer. */
export class UnreachableError extends ApiError {}

export const hasCode = (error: unknown, ...codes: ApiError["code"][]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code)

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error))

let signedOutHandler = () => {}

export function onSignedOut(handler: () => void) {
  signedOutHandler = handler
}

async function call<T>(request: Promise<{ data?: T; error?: Schemas["ProblemDocument"]; response: Response }>) {
  const { data, error, response } = await request.catch(() => {
    throw new UnreachableError({ code: "unavailable", detail: "The server cannot be reached." })
  })
  if (response.ok) return data as T
  if (response.status === 401) signedOutHandler()
  if (error?.code) throw new ApiError(error)
  // A proxy's error page is not a problem document, so only its status is known.
  const ErrorClass = [502, 503, 504].includes(response.status) ? UnreachableError : ApiError
  throw new ErrorClass({ code: "unavailable", detail: `The server answered ${response.status}.` })
}

/** A `JSON.parse` reviver. An integer that a double would round becomes a string, so that it keeps every digit. */
function reviveBigInteger(_: string, value: unknown, { source = "" }: { source?: string } = {}) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? source : value
}

async function fetchWithBigIntegers(request: Request): Promise<Response> {
  const response = await fetch(request)
  if (!response.ok || response.headers.get("content-type") !== "application/json") return response
  const text = await response.text()
  const exact = /\d{16}/.test(text) ? JSON.stringify(JSON.parse(text, reviveBigInteger)) : text
  return new Response(exact, { status: response.status })
}

const { GET, PUT, POST, DELETE } = createClient<paths>({ fetch: fetchWithBigIntegers })

const pathParams = <Path>(path: Path) => ({ params: { path } })

export const api = {
  signIn: (token: string) => call(POST("/api/v1/session", { body: { token } })),
  signOut: () => call(DELETE("/api/v1/session")),
  session: () => call(GET("/api/v1/session")),
  tokens: () => call(GET("/api/v1/tokens")),
  createToken: (body: Schemas["TokenRequest"]) => call(POST("/api/v1/tokens", { body })),
  revokeToken: (name: string) => call(DELETE("/api/v1/tokens/{name}", pathParams({ name }))),
  audit: (query: { project?: string; before?: string }) => call(GET("/api/v1/audit", { params: { query } })),
  runners: () => call(GET("/api/v1/runners")),
  unlock: (passphrase: string) => call(POST("/api/v1/unlock", { body: { passphrase } })),
  library: () => call(GET("/api/v1/library")),
  component: (type: string) => call(GET("/api/v1/library/components/{type}", pathParams({ type }))),
  plugins: () => call(GET("/api/v1/plugins")),
  addPlugin: (body: { plugin: string; version?: string; name?: string }) => call(POST("/api/v1/plugins", { body })),
  projects: () => call(GET("/api/v1/projects")),
  workspace: () => call(GET("/api/v1/workspace")),
  shared: (project: string) => call(GET("/api/v1/projects/{project}/shared", pathParams({ project }))),
  deleteProject: (project: string) => call(DELETE("/api/v1/projects/{project}", pathParams({ project }))),
  move: (project: string, body: Schemas["MoveRequest"]) =>
    call(POST("/api/v1/projects/{project}/move", { ...pathParams({ project }), body })),
  renameProject: (project: string, body: Schemas["RenameRequest"]) =>
    call(POST("/api/v1/projects/{project}/rename", { ...pathParams({ project }), body })),
  /** Resolves to false if the project already existed. */
  async createProject(project: string) {
    const request = PUT("/api/v1/projects/{project}", pathParams({ project }))
    await call(request)
    return (await request).response.status === 201
  },

  inheritance: (project: string) => call(GET("/api/v1/projects/{project}/inheritance", pathParams({ project }))),
  setInheritance: (project: string, body: Schemas["InheritanceEdit"]) =>
    call(PUT("/api/v1/projects/{project}/inheritance", { ...pathParams({ project }), body })),
  diff: (project: string, other: string) =>
    call(GET("/api/v1/projects/{project}/diff/{other}", pathParams({ project, other }))),
  editArgs: (project: string, id: string, body: Schemas["ArgsEdit"]) =>
    call(POST("/api/v1/projects/{project}/instances/{id}/args", { ...pathParams({ project, id }), body })),
  resetOverrides: (project: string, id: string, path: string) =>
    call(POST("/api/v1/projects/{project}/instances/{id}/reset", { ...pathParams({ project, id }), body: { path } })),
  moveToBase: (project: string, id: string, path: string) =>
    call(
      POST("/api/v1/projects/{project}/instances/{id}/move-to-base", {
        ...pathParams({ project, id }),
        body: { path },
      }),
    ),

  contents: (project: string) => call(GET("/api/v1/projects/{project}/contents", pathParams({ project }))),
  edit: (project: string, body: Schemas["EditRequest"]) =>
    call(POST("/api/v1/projects/{project}/edits", { ...pathParams({ project }), body })),
  parse: (text: string) => call(POST("/api/v1/blueprints/parse", { body: { text } })),
  parseAnnotations: (text: string) => call(POST("/api/v1/blueprints/annotations", { body: { text } })),
  saveComponent: (project: string, body: { instanceIds: string[]; type: string; title: string; id: string }) =>
    call(POST("/api/v1/projects/{project}/components", { ...pathParams({ project }), body })),
  secrets: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/secrets", pathParams({ project, key }))),
  setSecrets: (project: string, { key, identity }: Subject, body: Schemas["SecretChanges"]) => {
    const params = { path: { project, key }, query: { ...identity } }
    return call(PUT("/api/v1/projects/{project}/instances/{key}/secrets", { params, body }))
  },
  outputs: (project: string, key: string, query: { showSecrets: boolean }) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/outputs", { params: { path: { project, key }, query } })),
  facts: (project: string, key: string, query: { showSecrets: boolean }) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/facts", { params: { path: { project, key }, query } })),
  resources: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/resources", pathParams({ project, key }))),
  actions: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/actions", pathParams({ project, key }))),
  servers: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/servers", pathParams({ project, key }))),
  children: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/instances/{key}/children", pathParams({ project, key }))),
  impact: (project: string, query: { key?: string; arg?: string } = {}) =>
    call(GET("/api/v1/projects/{project}/impact", { params: { path: { project }, query } })),
  impactAfter: (project: string, body: Schemas["InstanceChanges"]) =>
    call(POST("/api/v1/projects/{project}/impact/after", { ...pathParams({ project }), body })),
  health: (project: string, key: string) =>
    call(GET("/api/v1/projects/{project}/health", { params: { path: { project }, query: { key } } })),
  checkHealth: (project: string, keys: string[]) =>
    call(POST("/api/v1/projects/{project}/health", { ...pathParams({ project }), body: { keys } })),
  orphans: (project: string) => call(GET("/api/v1/projects/{project}/orphans", pathParams({ project }))),
  rotate: (project: string, { key, identity }: Subject, name: string) => {
    const params = { path: { project, key, name }, query: { ...identity } }
    return call(POST("/api/v1/projects/{project}/instances/{key}/secrets/{name}/rotate", { params }))
  },
  forget: (project: string, key: string) =>
    call(POST("/api/v1/projects/{project}/instances/{key}/forget", pathParams({ project, key }))),
  release: (project: string, key: string) =>
    call(POST("/api/v1/projects/{project}/instances/{key}/release", pathParams({ project, key }))),

  plan: (project: string, body: OperationRequest) =>
    call(POST("/api/v1/projects/{project}/plans", { ...pathParams({ project }), body })),
  markdown: (body: Schemas["Plans"]) => call(POST("/api/v1/plans/markdown", { body })),
  launch: (project: string, body: OperationRequest) =>
    call(POST("/api/v1/projects/{project}/operations", { ...pathParams({ project }), body })),
  operations: (project: string, query: { key?: string; before?: string; limit?: number } = {}) =>
    call(GET("/api/v1/projects/{project}/operations", { params: { path: { project }, query } })),
  operation: (project: string, id: string) =>
    call(GET("/api/v1/projects/{project}/operations/{id}", pathParams({ project, id }))),
  cancel: (project: string, id: string) =>
    call(POST("/api/v1/projects/{project}/operations/{id}/cancel", pathParams({ project, id }))),
  logs: (project: string, id: string, from: { offset: number; key?: string }, signal: AbortSignal) => {
    const params = { path: { project, id }, query: { ...from, follow: true, limit: 5000 } }
    return call(GET("/api/v1/projects/{project}/operations/{id}/logs", { params, signal }))
  },
  answer: (project: string, id: string, value: unknown) =>
    call(POST("/api/v1/projects/{project}/questions/{id}", { ...pathParams({ project, id }), body: { value } })),
  dismiss: (project: string, id: string) =>
    call(DELETE("/api/v1/projects/{project}/questions/{id}", pathParams({ project, id }))),
}
