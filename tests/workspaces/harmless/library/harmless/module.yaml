version: 1

entities:
  harmless.id:
    schema: {type: string}

components:
  harmless.id:
    description: Lives in state alone, whatever it is given.
    args:
      label: {type: string, default: ""}
    secrets:
      password: {optional: true}
      pin: {generate: {length: 12}}
    inputs:
      after: {entity: harmless.id, optional: true}
    resources:
      id: {type: random.id}
    outputs:
      id:
        entity: harmless.id
        value: ${{ resources.id.hex }}
