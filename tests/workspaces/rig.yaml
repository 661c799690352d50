# Components for the scenarios that the lab's do not reach. Their writes go to trace.log too.
version: 1

entities:
  rig.login:
    title: Login
    schema:
      type: object
      required: [host, password]
      properties: {host: {type: string}, password: {type: string}}

components:
  rig.connection:
    description: Only hands on an address and a credential.
    args:
      host: {type: string}
    secrets:
      password: {}
    outputs:
      login:
        entity: rig.login
        value:
          host: ${{ args.host }}
          password: ${{ secrets.password }}

  rig.account:
    description: >-
      The file world/HOST/KEY. Each verb prints its login, and is refused unless the password is the one in world/password.
    inputs:
      login: {entity: rig.login}
    resources:
      account:
        type: command.local
        with:
          env:
            KEY: ${{ self.key }}
            HOST: ${{ inputs.login.host }}
            PASSWORD: ${{ inputs.login.password }}
          create: &write |
            echo "signing in to $HOST with $PASSWORD" >&2
            [ "$PASSWORD" = "$(cat world/password)" ] || exit 1
            mkdir -p "world/$HOST" && touch "world/$HOST/$KEY"
          update: *write
          read: |
            [ "$PASSWORD" = "$(cat world/password)" ] || exit 1
            [ -e "world/$HOST/$KEY" ] || exit 3
          delete: |
            [ "$PASSWORD" = "$(cat world/password)" ] || exit 1
            rm "world/$HOST/$KEY"
    outputs:
      login:
        entity: rig.login
        value: ${{ inputs.login }}

  rig.copies:
    description: A file for each name.
    args:
      names: {type: array, items: {type: string}}
    resources:
      file:
        type: command.local
        forEach: ${{ args.names }}
        with:
          env:
            NAME: ${{ each.key }}
          create: echo "create $NAME" >> trace.log
          delete: echo "delete $NAME" >> trace.log
    outputs:
      token:
        entity: lab.token
        value: ${{ resources.file.map(name, name).join(",") }}

  rig.generated:
    description: A generated secret, kept in a file.
    secrets:
      password: {generate: {length: 20}}
    resources:
      file:
        type: fs.file
        with:
          path: world/password
          content: ${{ secrets.password }}
    outputs:
      password:
        entity: lab.token
        value: ${{ secrets.password }}
      login:
        entity: rig.login
        value:
          host: generated
          password: ${{ secrets.password }}

  rig.named:
    description: The file world/NAME, which has no mark and no identity. A new name replaces it.
    args:
      name: {type: string}
    inputs:
      after: {entity: lab.token, multiple: true, optional: true}
    resources:
      object:
        type: command.local
        with:
          env:
            NAME: ${{ args.name }}
          create: echo "create $NAME" >> trace.log; mkdir -p world; touch "world/$NAME"; echo "$NAME"
          read: test -e "world/$NAME" || exit 3; echo "$NAME"
          delete: echo "delete $NAME" >> trace.log; rm "world/$NAME"
    outputs:
      token:
        entity: lab.token
        value: ${{ resources.object.stdout }}

  rig.relay:
    description: Has no object, and only hands a token on.
    inputs:
      after: {entity: lab.token}
    outputs:
      token:
        entity: lab.token
        value: ${{ inputs.after }}

  rig.file:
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

  rig.seed:
    description: A file whose content is written once, and is then the user's.
    args:
      path: {type: string}
      content: {type: string, default: seed}
      mode: {type: string, default: "0644"}
    resources:
      file: {type: fs.file, with: *file, ignoreChanges: [content]}

  rig.marked:
    description: The file world/NAME, which holds the mark that it was made with and cannot be updated.
    args:
      name: {type: string}
    resources:
      object:
        type: command.local
        with:
          env:
            NAME: ${{ args.name }}
            MARK: ${{ self.mark }}
          create: echo "create $NAME" >> trace.log; mkdir -p world; echo "$MARK" | tee "world/$NAME"
          read: cat "world/$NAME" 2>/dev/null || exit 3
          delete: echo "delete $NAME" >> trace.log; rm "world/$NAME"
