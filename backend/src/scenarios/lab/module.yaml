# The components of the scenarios. provider.rs describes `fake.object`.
version: 1

entities:
  lab.token:
    title: Token
    schema: {type: string}
  lab.login:
    title: Login
    schema:
      type: object
      required: [host, password]
      properties: {host: {type: string}, password: {type: string}}

components:
  lab.step:
    title: Step
    description: An object that has the instance's key for its name, and changes in place.
    args:
      text: {type: string, default: "", description: Goes into the object and its output.}
      note: {type: string, default: "", description: Goes into the object only.}
    inputs:
      after: {entity: lab.token, multiple: true, optional: true}
    resources:
      object:
        type: fake.object
        with:
          name: ${{ self.key }}
          output: ${{ self.key }}:${{ args.text }}
          content: ${{ args.note }} after ${{ inputs.after.join(",") }}
          readable: true
          updatable: true
    outputs: &token
      token:
        entity: lab.token
        value: ${{ resources.object.output }}

  lab.named:
    description: An object that a new name replaces.
    args:
      name: {type: string}
    resources:
      object:
        type: fake.object
        with: &named
          name: ${{ args.name }}
          readable: true
    outputs: *token

  lab.named-first:
    description: The same, with the new one made before the old one goes.
    args:
      name: {type: string}
    resources:
      object: {type: fake.object, with: *named, replace: create-first}
    outputs: *token

  lab.marked:
    description: An object that holds the mark that it was made with, and cannot be updated.
    args:
      name: {type: string}
    resources:
      object:
        type: fake.object
        with:
          name: ${{ args.name }}
          output: ${{ self.mark }}
          readable: true

  lab.copies:
    description: An object for each name.
    args:
      names: {type: array, items: {type: string}}
    resources:
      object:
        type: fake.object
        forEach: ${{ args.names }}
        with:
          name: ${{ each.key }}

  lab.account:
    description: The object HOST/KEY. Each call signs in with the password that its wire brings.
    inputs:
      login: {entity: lab.login}
    resources:
      account:
        type: fake.object
        with:
          name: ${{ inputs.login.host }}/${{ self.key }}
          password: ${{ inputs.login.password }}
          readable: true
          updatable: true
    outputs:
      login:
        entity: lab.login
        value: ${{ inputs.login }}

  lab.by-url:
    description: An object that has a URL for its name, so that its writes show which URL they were given.
    inputs:
      url: {entity: lab.token}
    resources:
      object:
        type: fake.object
        with:
          name: ${{ inputs.url }}

  lab.connection:
    description: Only hands on an address and a credential.
    args:
      host: {type: string}
    secrets:
      password: {}
    outputs:
      login:
        entity: lab.login
        value:
          host: ${{ args.host }}
          password: ${{ secrets.password }}

  lab.generated:
    description: A generated secret, kept in a file.
    secrets:
      password: {generate: {length: 20}}
    resources:
      file:
        type: fs.file
        with:
          path: password
          content: ${{ secrets.password }}
    outputs:
      password:
        entity: lab.token
        value: ${{ secrets.password }}
      login:
        entity: lab.login
        value:
          host: generated
          password: ${{ secrets.password }}

  lab.url:
    description: A connection whose address and credential are one secret text.
    args:
      host: {type: string}
    secrets:
      password: {}
    outputs:
      url:
        entity: lab.token
        value: ${{ args.host }}:${{ secrets.password }}
      header:
        entity: lab.token
        value: ${{ base64(args.host + ":" + secrets.password) }}

  lab.relay:
    description: Has no object, and only hands a token on.
    inputs:
      after: {entity: lab.token}
    outputs:
      token:
        entity: lab.token
        value: ${{ inputs.after }}

  lab.file:
    description: A file, with the resource options as args.
    args:
      path: {type: string}
      content: {type: string, default: ""}
      mode: {type: string, default: "0644"}
      protect: {type: boolean, default: false}
      retain: {type: boolean, default: false}
      edition: {type: integer, default: 1}
    resources:
      file:
        type: fs.file
        protect: ${{ args.protect }}
        retain: ${{ args.retain }}
        replaceOn: ${{ args.edition }}
        with: &file
          path: ${{ args.path }}
          content: ${{ args.content }}
          mode: ${{ args.mode }}
    outputs:
      token:
        entity: lab.token
        value: ${{ resources.file.path }}

  lab.seed:
    description: A file whose content is written once, and is then the user's.
    args:
      path: {type: string}
      content: {type: string, default: seed}
      mode: {type: string, default: "0644"}
    resources:
      file: {type: fs.file, with: *file, ignoreChanges: [content]}

  lab.note:
    title: Note
    description: A random id and a file that names the ids upstream.
    inputs:
      after: {entity: lab.token, multiple: true, optional: true}
    resources:
      id:
        type: random.id
        with: {bytes: 8}
      file:
        type: fs.file
        with:
          path: out/${{ self.key }}.txt
          content: ${{ resources.id.hex }} after ${{ inputs.after.join(",") }}
    outputs:
      token:
        entity: lab.token
        value: ${{ resources.id.hex }}
    show:
      Id: ${{ resources.id.hex }}

  lab.fan:
    title: Fan
    description: One step for each name, and a last one that waits for them all.
    args:
      names: {type: array, items: {type: string}}
    inputs:
      after: {entity: lab.token, multiple: true, optional: true}
    instances:
      blade:
        type: lab.step
        forEach: ${{ args.names }}
        args:
          text: ${{ each.value }}
        inputs:
          after: inputs.after
      hub:
        type: lab.step
        inputs:
          after: blade.token
    outputs:
      token: {entity: lab.token, from: hub.token}
