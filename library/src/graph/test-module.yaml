version: 1

entities:
  t.a: {}
  t.sub: {extends: [t.a]}
  t.other: {}

components:
  t.bare: {}

  t.leaf:
    args:
      text: {type: string, default: ""}
      port: {type: integer, default: 80}
      tls:
        type: object
        optional: true
        required: [host]
        properties: {host: {type: string}, port: {type: integer}}
    secrets:
      password: {optional: true}
    inputs:
      one: {entity: t.a, optional: true}
      many: {entity: any, multiple: true, optional: true}
    outputs:
      out: {entity: t.a, value: x}
      sub: {entity: t.sub, value: x}
      other: {entity: t.other, value: x}

  t.needy:
    args: {x: {}}
    inputs: {one: {entity: t.a}}

  t.fan:
    args: {over: {optional: true}}
    instances:
      copy:
        type: t.leaf
        name: Copy ${{ each.key }}
        forEach: ${{ args.over }}
        if: ${{ each.key != "skip" }}
        args:
          text: ${{ self.project }} ${{ self.key }} ${{ each.key }} ${{ each.value }}
      twin:
        type: t.leaf
        forEach: ${{ args.over }}
        inputs:
          one: {instanceId: copy, output: out, key: "${{ each.key }}"}
    outputs:
      all: {entity: t.a, from: copy.out}

  t.maybe:
    args: {on: {type: boolean}}
    instances:
      it: {type: t.leaf, if: "${{ args.on }}"}
    outputs:
      out: {entity: t.a, from: it.out}

  t.pass:
    inputs: {in: {entity: t.a, multiple: true}}
    instances: {}
    outputs:
      out: {entity: t.a, from: inputs.in}

  t.pair:
    secrets: {shared: {}}
    inputs: {in: {entity: t.a, optional: true}}
    instances:
      first: {type: t.leaf, secretsFrom: {password: secrets.shared}}
      second: {type: t.leaf, inputs: {one: inputs.in}, movedFrom: last}
    outputs:
      first: {entity: t.a, from: first.out}
      second: {entity: t.a, from: second.out}

  t.outer:
    secrets: {top: {optional: true, generate: {length: 9}}}
    instances:
      inner: {type: t.pair, secretsFrom: {shared: secrets.top}}
