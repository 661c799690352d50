version: 1
components:
  test.app:
    args:
      database: {type: string, default: shop}
    secrets:
      password: {optional: true}
    inputs:
      server: {entity: server}
      spare: {entity: server, multiple: true, optional: true}
      after: {entity: any, optional: true}
    resources:
      id: {type: random.id}
    actions:
      prompt:
        terminal: true
        args: {table: {type: string, default: orders}, limit: {type: integer, default: 1}}
        server: ${{ inputs.server }}
        env: &env
          PLACE: ${{ args.database }}.${{ params.table }}.${{ params.limit }}
          PASSWORD: ${{ secrets.password }}
        script: &prompt |
          echo "in $PLACE with ${#PASSWORD} letters, $(stty size 2>/dev/null || echo no tty)"
          read -r word
          sh -c 'trap "echo caught; exit 0" INT; echo "got $0"; [ "$0" != wait ] || while :; do sleep 0.05; done' "$word"
          echo "then $(stty size 2>/dev/null)"
          exit 3
      shell:
        terminal: true
        confirm: true
        server: ${{ inputs.server }}
        env: {PLACE: "${{ args.database }}"}
      here:
        terminal: true
        args: {table: {type: string, default: orders}, limit: {type: integer, default: 1}}
        env: *env
        script: *prompt
      idle:
        terminal: true
        script: |
          trap '' HUP
          setsid sleep 600 &
          echo idling
          sleep 600
      plain:
        script: "true"
  test.twins:
    resources:
      id: {type: random.id}
    outputs:
      one: {entity: server, value: {name: one, address: 127.0.0.1, port: 1, user: root, machine: "1"}}
      two: {entity: server, value: {name: two, address: 127.0.0.1, port: 2, user: root, machine: "1"}}
  test.stack:
    inputs:
      server: {entity: server}
    instances:
      one: {type: test.app, inputs: {server: inputs.server}}
      two: {type: test.app, inputs: {server: inputs.server}}
  test.machine:
    args:
      port: {type: integer}
      user: {type: string}
    secrets:
      privateKey: {}
    instances:
      host:
        type: ssh.server
        args: {address: 127.0.0.1, name: inner, port: "${{ args.port }}", user: "${{ args.user }}"}
        secretsFrom: {privateKey: secrets.privateKey}
    outputs:
      server: {entity: server, from: host.server}
