version: 1
entities:
  sim.token: {schema: {type: string}}
components:
  # `main` is replaced by a new `edition`. A token starts with its id, which is what its users hold on to.
  sim.marked:
    args: &args
      place: {type: string}
      edition: {type: integer}
      value: {type: integer}
      copies: {type: array, items: {type: string}}
      extra: {type: boolean}
    secrets: &secrets
      password: {generate: {length: 12}}
    inputs: &inputs
      after: {entity: sim.token, multiple: true, optional: true}
    resources:
      salt: &salt
        type: random.id
        replaceOn: ${{ args.edition }}
      main:
        type: sim.marked
        with: &main
          name: ${{ args.place }}-${{ args.edition }}
          value: ${{ args.value }} ${{ resources.salt.hex }} ${{ secrets.password }}
          uses: ${{ inputs.after.join(",") }}
      copy: &copy
        type: sim.marked
        forEach: ${{ args.copies }}
        with:
          name: ${{ args.place }}-${{ each.key }}
          value: ${{ resources.main.id }}
      extra: &extra
        type: sim.unmarked
        if: ${{ args.extra }}
        with:
          name: ${{ args.place }}-extra
          value: ${{ args.value }} ${{ size(resources.copy) }}
    outputs: &outputs
      token:
        entity: sim.token
        value: ${{ resources.main.id }}:${{ args.value / 2 }}
    actions: &actions
      poke: {call: &poke {resource: main, verb: poke}}
      peek: {call: *poke, readOnly: true}

  # The same, with objects that bear no mark, and whose replacement deletes first.
  sim.unmarked:
    args: *args
    secrets: *secrets
    inputs: *inputs
    resources:
      salt: *salt
      main: {type: sim.unmarked, with: *main}
      copy: *copy
      extra: *extra
    outputs: *outputs
    actions: *actions

  # `main` lives in the first box that it is wired to, and vanishes with that. A new `edition` replaces it under the same
  # name, so its token stays the same. It cannot be deleted while `extra` is in it.
  sim.box:
    args: *args
    inputs: *inputs
    resources:
      main:
        type: sim.box
        with:
          name: ${{ args.place }}-box
          shape: ${{ string(args.edition) }}
          value: ${{ string(args.value) }}
          inside: ${{ (inputs.after.filter(it, it.endsWith("-box")) + [""])[0] }}
      extra:
        type: sim.box
        if: ${{ args.extra }}
        with:
          name: ${{ args.place }}-pin
          shape: ${{ resources.main.id }}
          value: pinned
          inside: ${{ args.place }}-box
    outputs:
      token: {entity: sim.token, value: "${{ args.place }}-box"}
    actions: *actions

  sim.relay:
    args: *args
    inputs: *inputs
    outputs:
      token:
        entity: sim.token
        value: via-${{ sha256(inputs.after.join(",")).substring(0, 6) }}

  sim.group:
    args: *args
    inputs: *inputs
    instances:
      part:
        type: sim.marked
        forEach: ${{ args.copies }}
        args: {place: "${{ args.place }}-part-${{ each.key }}", edition: "${{ args.edition }}", value: 0, copies: [], extra: false}
        inputs: {after: inputs.after}
      hub:
        type: sim.marked
        args: {place: "${{ args.place }}-hub", edition: 0, value: "${{ args.value }}", copies: [], extra: "${{ args.extra }}"}
        inputs: {after: part.token}
    outputs:
      token: {entity: sim.token, from: hub.token}
