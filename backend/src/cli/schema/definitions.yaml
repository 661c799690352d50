# The parts of both schemas. `blueprint` and `module` are the roots, and each takes along what it refers to.
# As in the parser, a key with nothing under it counts as absent, and any scalar will do for text.

shorthands:
  - &text {type: [string, number, boolean, "null"]}
  - &texts {type: [string, number, boolean, array, "null"], items: {type: [string, number, boolean]}}
  - &flag {anyOf: [{type: [boolean, "null"]}, {type: string, pattern: "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"}]}
  - &condition {anyOf: [*flag, {type: string, pattern: '\$\{\{'}]}
  - &values {type: [object, string, "null"]}
  - &map {type: [object, "null"]}
  - &closed {type: [object, "null"], additionalProperties: false}
  - &record {type: object, additionalProperties: false}
  - &named {<<: *map, propertyNames: {pattern: "^[A-Za-z0-9_-]{1,64}$"}}
  - &types {<<: *map, propertyNames: {pattern: '^[A-Za-z0-9_-]{1,64}(\.[A-Za-z0-9_-]{1,64})*$'}}
  - &version {description: The version of the file's format., enum: [1, "1"]}
  - &title {<<: *text, description: Its label on the canvas.}
  - &description {<<: *text, description: "What it is for, shown on the canvas."}
  - &shortWire {type: string, pattern: '^[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+$', patternErrorMessage: Write ID.OUTPUT.}
  - &shortValueWire {type: string, pattern: '^[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+', patternErrorMessage: Write ID.OUTPUT.}
  - &blueprintWire {type: string, pattern: '^([A-Za-z0-9_-]+/)?[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+$', patternErrorMessage: Write ID.OUTPUT or PROJECT/ID.OUTPUT.}
  - &blueprintValueWire {type: string, pattern: '^([A-Za-z0-9_-]+/)?[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+', patternErrorMessage: Write ID.OUTPUT or PROJECT/ID.OUTPUT.}
  - &nothing {type: "null"}
  - &ignoreChanges {<<: *texts, description: Attribute paths to leave alone.}
  - &replace
    description: "The order of a replacement. Default: create-first only where the provider knows that both can exist at once."
    enum: [delete-first, create-first, null]
  - &mark
    description: The path of the attribute that bears the ownership mark; or true for tags, false, parent, or {write, read}.
    anyOf: [{$ref: "#/definitions/mark"}, *text]
  - &parallelism
    description: "How many writes a plugin's provider gets at once. Default: 10, and no limit for a local one."
    type: [integer, string, "null"]
    minimum: 1
    pattern: "^[1-9][0-9]*$"
  - &schedule
    <<: *map
    description: 'By action, the cron line on which a server runs it, such as "0 3 * * *". It is in the server''s time zone.'
    additionalProperties: {type: [string, "null"]}

blueprint:
  <<: *closed
  title: Wirebay blueprint
  description: "A project: a graph of wired instances."
  properties:
    version: *version
    extends: {<<: *text, description: "The project whose instances, frames and notes this file is a JSON merge patch over."}
    abstract: {<<: *flag, description: "It is only to be extended: no operation runs on it, and it may lack required values."}
    instances:
      <<: *named
      description: The instances, by id. An id is 1 to 64 of A-Z a-z 0-9 _ -, and state hangs on it.
    frames:
      <<: *named
      description: Rectangles that group cards on the canvas, by id.
      additionalProperties: {$ref: "#/definitions/annotation"}
    notes:
      <<: *named
      description: Texts on the canvas, by id.
      additionalProperties: {$ref: "#/definitions/annotation"}
  if: {required: [extends]}
  then: {properties: {instances: {additionalProperties: {$ref: "#/definitions/patch"}}}}
  else: {properties: {instances: {additionalProperties: {$ref: "#/definitions/instance"}}}}

annotation:
  <<: *closed
  properties:
    text: {<<: *text, description: "A frame's title, or what a note says."}
    position: {$ref: "#/definitions/position"}
    size:
      <<: *closed
      description: In pixels.
      required: [width, height]
      properties:
        width: {type: [number, string], description: Pixels to the right.}
        height: {type: [number, string], description: Pixels down.}
    color: {description: Its colour on the canvas., enum: [gray, blue, green, yellow, red, purple, null]}

instance:
  <<: *record
  description: "One use of a component: a card on the canvas."
  required: [type]
  properties:
    <<: &instance
      type: {type: string, description: "The component, such as tls.certificate."}
      name: {<<: *text, description: "A label, free to change. Default: the id."}
      position: {$ref: "#/definitions/position"}
      protect: {<<: *flag, description: None of its resources is deleted or replaced. On a composite it covers all below.}
      retain: {<<: *flag, description: &retainCard "On delete, forget its object and leave it standing. Only for a plugin's resource."}
      ignoreChanges: {<<: *ignoreChanges, description: Attribute paths to leave alone. Only for a plugin's resource.}
      replace: {<<: *replace, description: "The order of a replacement, delete-first by default. Only for a plugin's resource."}
      mark: *mark
      parallelism: *parallelism
      runner: {<<: *text, description: The name of the remote runner that runs it.}
      args: {<<: *map, description: "The component's args. They are plain data: an expression in them stays text."}
      inputs:
        <<: *map
        description: &inputs Wires into its inputs, each as ID.OUTPUT. A multiple input takes a list.
        additionalProperties:
          anyOf:
            - *blueprintWire
            - $ref: "#/definitions/wire"
            - {type: array, items: {anyOf: [*blueprintWire, {$ref: "#/definitions/wire"}]}}
            - *nothing
      dependsOn: {<<: *texts, description: "Instances that come first, with no wire."}
      argsFrom:
        <<: *map
        description: &argsFrom Wires into a unit's args, by the arg's name or a path inside it.
        additionalProperties: {anyOf: [*blueprintValueWire, {$ref: "#/definitions/valueWire"}, *nothing]}
      secretsFrom:
        <<: *map
        description: &secretsFrom Secrets that come from a wire or from the environment, by name.
        additionalProperties:
          anyOf: [*blueprintValueWire, {$ref: "#/definitions/valueWire"}, {$ref: "#/definitions/variable"}, *nothing]
      schedule: *schedule
      movedFrom:
        description: Its former key, whose records follow it at the next update. On a composite, also a map of child to old key.
        type: [string, number, object, "null"]
        additionalProperties: *text
    share:
      <<: *map
      description: 'By output, the other projects that may wire to it: a name, a list of names, or "*" for all.'
      additionalProperties: *texts

patch:
  <<: *map
  description: What differs from the base's instance, a new instance with its type, or null to leave the base's out.
  properties: *instance

position:
  <<: *closed
  description: Where its card is. The canvas lays out what has none.
  required: [x, "y"]
  properties:
    x: {type: [number, string], description: Pixels to the right.}
    "y": {type: [number, string], description: Pixels down.}

wire:
  <<: *record
  required: [instanceId, output]
  properties:
    <<: &wire
      instanceId: {<<: *text, description: The instance that the wire comes from.}
      output: {<<: *text, description: The name of its output.}
    project: &project {<<: *text, description: The other project that shares the output.}

valueWire:
  <<: *record
  required: [instanceId, output]
  properties:
    <<: &valueWire
      <<: *wire
      path: {<<: *text, description: "A part of the output's value, such as address or peers[0].name."}
    project: *project

variable:
  <<: *record
  required: [env]
  properties:
    env: {type: string, description: "The name of a variable in the environment or in .env."}

module:
  <<: *closed
  title: Wirebay module
  description: Entities and components, for blueprints to use.
  properties:
    version: *version
    entities:
      <<: *types
      description: The types of value that travel on wires, by a name such as demo.token.
      additionalProperties: {$ref: "#/definitions/entity"}
    components:
      <<: *types
      description: What can be put on the canvas, by a name such as demo.note.
      additionalProperties: {$ref: "#/definitions/component"}

entity:
  <<: *closed
  description: A type of value that travels on a wire.
  properties:
    title: *title
    description: *description
    color: {<<: *text, description: 'The color of its wires. Quote it: "#4f9cf9".'}
    extends: {<<: *texts, description: It may be wired wherever these entities are wanted.}
    schema: {$ref: "#/definitions/schema", description: A JSON Schema. Outputs of this entity are checked against it.}

component:
  <<: *closed
  description: "It has at most one body: resources, pulumi, tofu or instances. With none, it only computes its outputs."
  properties:
    title: *title
    description: *description
    category: {<<: *text, description: Its group in the palette.}
    icon: {<<: *text, description: The name of its icon.}
    formerly: {<<: *texts, description: The types whose deployed instances it takes over with no recreate.}
    args:
      <<: *named
      description: "A JSON Schema each. An arg is required unless it has a default or optional: true."
      additionalProperties: {$ref: "#/definitions/arg"}
    secrets:
      <<: *named
      description: Strings that are kept encrypted, and masked wherever they are shown.
      additionalProperties: {$ref: "#/definitions/secret"}
    inputs:
      <<: *named
      description: Where wires come in.
      additionalProperties: {$ref: "#/definitions/input"}
    providers:
      <<: *named
      description: OpenTofu or Terraform provider plugins, by the name that resources use.
      additionalProperties: {$ref: "#/definitions/provider"}
    resources:
      <<: *named
      description: The objects that Wirebay's engine manages. References between them give their order.
      additionalProperties: {$ref: "#/definitions/resource"}
    pulumi: {$ref: "#/definitions/pulumi"}
    tofu: {$ref: "#/definitions/tofu"}
    instances:
      <<: *named
      description: The children of a composite, by id.
      additionalProperties: {$ref: "#/definitions/child"}
    outputs:
      <<: *named
      description: Where wires start.
      additionalProperties: {$ref: "#/definitions/output"}
    show:
      <<: *map
      description: "Facts for a unit's card, by label. Each is an expression, or `{value, as}` with `link`, `qr` or `code`."
    actions:
      <<: *named
      description: What can be run on a deployed unit. Editing them makes no unit outdated.
      additionalProperties: {$ref: "#/definitions/action"}
    health: {$ref: "#/definitions/health"}

health:
  <<: *closed
  description: How to tell whether a deployed instance works. It takes one of http, postgres, script and resources.
  properties:
    every: {<<: *text, description: "How often a server checks. Default: 30s."}
    timeout: {<<: *text, description: "How long one check may take. Default: 10s."}
    wait: {<<: *text, description: "How long an update waits for the unit to be healthy, or false. Default: 60s."}
    if: {<<: *condition, description: "While it is false, the unit has no health."}
    http: {<<: *values, description: "A request, with the settings of http.check: url, status, contains, ca, timeout and interval."}
    postgres: {<<: *values, description: "A login: host, port, database, user, password, sslMode and rootCertificate."}
    script: {<<: *text, description: A shell script that exits with 0 if the unit is healthy. Values reach it through env.}
    server: {<<: *values, description: "The server that the script runs on. Default: the unit's runner."}
    env: {<<: *values, description: The script's variables.}
    resources: {<<: *texts, description: Resources of the unit whose types have a check of their own.}

action:
  <<: *record
  description: "It has a script, a call or terminal: true. Its expressions see what was last applied."
  properties:
    title: *title
    description: *description
    args:
      <<: *named
      description: A JSON Schema each. Expressions see them as params.NAME.
      additionalProperties: {$ref: "#/definitions/actionArg"}
    server: {<<: *values, description: "Where the script runs. Default: on the unit's runner."}
    env: {<<: *values, description: The script's variables. Values reach it in no other way.}
    script: {<<: *text, description: A script for sh. It cannot hold an expression.}
    call: {$ref: "#/definitions/call"}
    timeout: {<<: *text, description: "When it is cut off, such as 5m. Default: 1h."}
    before:
      description: It runs ahead of these, and its failure stops the delete.
      anyOf: [&trigger {enum: [destroy, replace, null]}, {type: array, items: *trigger}]
    confirm: {<<: *flag, description: "A person is asked first, or has to pass --yes."}
    readOnly: {<<: *flag, description: "It changes nothing, so it holds no unit."}
    terminal: {<<: *flag, description: "It runs in a terminal. With no script, it is a login shell."}

actionArg:
  <<: *map
  allOf: [{$ref: "#/definitions/schema"}]
  properties:
    optional: {<<: *flag, description: "It may be left out, and then reads as null."}
    secret: {<<: *flag, description: Its value is masked in the output and in history.}

call:
  <<: *closed
  description: In place of a script, a verb that a resource's provider carries out on its object.
  required: [resource, verb]
  properties:
    resource: {<<: *text, description: The name of one of the component's resources.}
    verb: {<<: *text, description: "One of the verbs of that resource's type, such as reboot."}
    with: {<<: *values, description: The verb's settings.}

arg:
  <<: *map
  allOf: [{$ref: "#/definitions/schema"}]
  properties:
    optional: {<<: *flag, description: "It may be left out, and then reads as null."}
    reads:
      description: The arg names files of the workspace. They are read before anything runs, and a change to them makes the instance outdated.
      enum: [text, file, folder, inventory, playbook]

# Open, as JSON Schema is: these are only the keywords that an editor offers.
schema:
  type: [object, boolean, "null"]
  properties:
    type:
      description: The type of the value, or a list of types.
      anyOf:
        - &type {enum: [string, integer, number, boolean, array, object, "null", null]}
        - {type: array, items: *type}
    title: *title
    description: *description
    default: {description: The value when none is given.}
    examples: {description: Values to show as examples.}
    enum: {type: array, description: The values that are allowed.}
    const: {description: The one value that is allowed.}
    pattern: {<<: *text, description: A regular expression that a string must match.}
    patternMessage: {<<: *text, description: "The pattern in words, for errors: a time such as 5m."}
    format: {<<: *text, description: "A known form of string, such as hostname, ipv4 or uri."}
    minLength: {description: The fewest characters of a string.}
    maxLength: {description: The most characters of a string.}
    minimum: {description: The smallest number.}
    maximum: {description: The largest number.}
    items: {$ref: "#/definitions/schema", description: The schema of an array's items.}
    minItems: {description: The fewest items of an array.}
    maxItems: {description: The most items of an array.}
    uniqueItems: {<<: *flag, description: No item of an array may be there twice.}
    properties:
      <<: *map
      description: The schemas of an object's properties, by name.
      additionalProperties: {$ref: "#/definitions/schema"}
    required: {type: array, description: The properties that an object must have.}
    additionalProperties: {$ref: "#/definitions/schema", description: "The schema of all other properties, or false to allow none."}

secret:
  <<: *closed
  properties:
    title: *title
    description: *description
    optional: {<<: *flag, description: "It may be left unset, and then reads as null."}
    generate:
      description: Make one of letters and digits on first use.
      anyOf: [{$ref: "#/definitions/generate"}, *flag]

generate:
  <<: *record
  properties:
    length: {type: [integer, string], minimum: 1, maximum: 4096, default: 32, description: How many characters.}

input:
  <<: *record
  required: [entity]
  properties:
    entity: {type: string, description: The entity that it takes. The entity any takes every wire.}
    multiple: {<<: *flag, description: "It takes a list of wires, whose values arrive in the order written."}
    optional: {<<: *flag, description: It may be left unwired.}
    title: *title
    description: *description

output:
  <<: *record
  required: [entity]
  properties:
    entity: {type: string, description: The entity that it gives.}
    value: {description: "A unit's value, usually an expression."}
    from: {$ref: "#/definitions/childWires", description: "A composite's value: CHILD.OUTPUT or inputs.NAME, or a list of these."}
    optional: {<<: *flag, description: "The value may be null, whatever the entity's schema says."}
    title: *title
    description: *description

provider:
  <<: *record
  required: [plugin]
  properties:
    plugin: {type: string, description: "Its address, such as hashicorp/random."}
    version: {<<: *text, description: "A constraint, such as ~> 3.9."}
    with: {<<: *values, description: The provider's configuration.}
    locatedBy: {<<: *texts, description: The settings that say where its objects are. A change to any other leads to the same objects.}
    parallelism: *parallelism

resource:
  <<: *record
  properties:
    type: {<<: *text, description: "A built-in type such as fs.file, or with a provider one of that plugin's."}
    with: {<<: *values, description: Its attributes. They may hold expressions.}
    provider: {<<: *text, description: A name under the component's providers.}
    data: {<<: *text, description: "A plugin's data source, in place of type."}
    import: {description: The id by which to look for an existing object.}
    find: {$ref: "#/definitions/find"}
    mark: *mark
    movedFrom: {<<: *text, description: Its former name.}
    if: {<<: *condition, description: A condition. A resource whose condition is false reads as null.}
    forEach: &forEach
      description: A map, or a list of strings, whose keys identify the copies.
      type: [string, object, array, "null"]
    dependsOn: {<<: *texts, description: "Resources that come first, with no reference."}
    protect: {<<: *condition, description: Never delete or replace it.}
    retain: {<<: *condition, description: "On delete, forget it and leave it standing."}
    ignoreChanges: *ignoreChanges
    replaceOn: {description: Values whose change replaces it.}
    replace: *replace

find:
  <<: *closed
  description: How a plugin's object is looked for before it is created.
  properties:
    data: {<<: *text, description: The data source that looks for it.}
    with: {<<: *values, description: The data source's attributes.}
    id: {description: "An expression over found that gives the id to import. Default: found.id."}
    absent: {<<: *texts, description: Parts of the error messages that mean that there is no such object.}
    confirm: {<<: *flag, description: "Ask the data source too before a recorded object is believed to be gone."}

mark:
  <<: *record
  required: [write, read]
  properties:
    write: {type: string, description: The path of the attribute that the mark is written to.}
    read: {type: string, description: The path of the attribute that it is read from.}

pulumi:
  <<: *record
  description: A Pulumi program, with one stack for each instance.
  required: [dir]
  properties:
    <<: &program
      dir: {<<: *text, description: "The program's folder, from the folder of this file."}
      include: {<<: *texts, description: More files and folders that the program needs.}
      exclude: {<<: *texts, description: Patterns of files to leave out.}
      env: {<<: *values, description: Environment variables for the tool.}
    config: {<<: *values, description: The stack's configuration.}
    stack: {<<: *text, description: The stack's name.}
    backend: {<<: *text, description: "The URL of a Pulumi backend that keeps the state, in place of Wirebay."}

tofu:
  <<: *record
  description: An OpenTofu module, with one state for each instance.
  required: [dir]
  properties:
    <<: *program
    vars: {<<: *values, description: The module's variables.}
    state:
      description: "Who keeps the state: wirebay, or the module's own backend."
      anyOf: [{enum: [wirebay, own]}, {type: string, pattern: '\$\{\{'}]
    backend: {<<: *values, description: The configuration of the module's own backend.}
    workspace: {<<: *text, description: The workspace in the module's own backend.}

child:
  <<: *record
  description: An instance inside a composite. Its expressions see args, each and self.
  required: [type]
  properties:
    <<: *instance
    protect: {<<: *condition, description: None of its resources is deleted or replaced.}
    retain: {<<: *condition, description: *retainCard}
    args: {<<: *values, description: The component's args. They may hold expressions.}
    inputs: {<<: *map, description: *inputs, additionalProperties: {$ref: "#/definitions/childWires"}}
    argsFrom:
      <<: *map
      description: *argsFrom
      additionalProperties: {anyOf: [*shortValueWire, {$ref: "#/definitions/childValueWire"}, *nothing]}
    secretsFrom:
      <<: *map
      description: *secretsFrom
      additionalProperties:
        anyOf: [*shortValueWire, {$ref: "#/definitions/childValueWire"}, {$ref: "#/definitions/variable"}, *nothing]
    schedule: *schedule
    if: {<<: *condition, description: A condition. The child exists only where it is true.}
    forEach: *forEach
    rollout:
      <<: *record
      description: Updates the copies of a forEach in batches. A failure stops the rest.
      required: [batch]
      properties:
        batch: {description: How many copies are changed at once., type: [integer, string], minimum: 1}

childWires:
  anyOf:
    - *shortWire
    - $ref: "#/definitions/childWire"
    - {type: array, items: {anyOf: [*shortWire, {$ref: "#/definitions/childWire"}]}}
    - *nothing

childWire:
  <<: *record
  required: [instanceId, output]
  properties:
    <<: *wire
    key: &key {<<: *text, description: The one copy to take of a child that has forEach.}

childValueWire:
  <<: *record
  required: [instanceId, output]
  properties:
    <<: *valueWire
    key: *key
