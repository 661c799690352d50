# Components that handle secrets carelessly, hang on unknowns, and ask questions.
version: 1

components:
  trial.source:
    secrets:
      key: {}
    outputs:
      token:
        entity: lab.token
        value: ${{ secrets.key }}

  trial.blab:
    description: >-
      Prints its input in every form, on both streams, and each of the forms in FORMS too. Then it waits while faults/hold exists,
      and fails if faults/fail does.
    inputs:
      key: {entity: lab.token}
    resources:
      blab:
        type: command.local
        with:
          env:
            KEY: ${{ inputs.key }}
          create: |
            blab() {
              printf 'whole %s\n' "$KEY"
              printf 'pieces '; printf %s "$KEY" | head -c 9; sleep 0.1
              printf %s "$KEY" | tail -c +10 | head -c 30; sleep 0.1
              printf %s "$KEY" | tail -c +40; echo
              printf '%s\n' "$KEY" | while read -r line; do printf 'line %s\n' "$line"; sleep 0.02; done
              printf %s "$KEY" | base64
              printf '%s\n' "$KEY" | base64 -w 0; echo
              printf '%s\n' "$FORMS"
            }
            blab; blab >&2
            touch blabbed
            while [ -e faults/hold ]; do sleep 0.05; done
            if [ -e faults/fail ]; then printf 'last words %s\n' "$KEY" >&2; exit 1; fi
    outputs:
      token:
        entity: lab.token
        value: ${{ resources.blab.stdout }}

  trial.env:
    description: Writes its environment to KEY.env.
    args:
      env: {type: object}
    inputs: &after
      after: {entity: lab.token, optional: true}
    resources:
      dump:
        type: command.local
        with:
          env: ${{ args.env }}
          create: env > "$OUT"; export EXPORTED=1; echo done
    outputs:
      token:
        entity: lab.token
        value: ${{ resources.dump.stdout }}

  trial.hanging:
    description: Its files depend on the text in a step's token.
    inputs: *after
    resources:
      maybe:
        type: fs.file
        if: ${{ inputs.after.contains("x") }}
        with: {path: out/maybe}
      each:
        type: fs.file
        forEach: ${{ inputs.after.split(":")[1].split("-") }}
        with:
          path: out/${{ each.key }}

  trial.needy:
    args:
      port: {type: integer}
    secrets:
      password: {}
    resources:
      file:
        type: fs.file
        with:
          path: out/${{ self.key }}
          content: ${{ args.port }} ${{ secrets.password }}

  trial.form:
    description: Asks one question of each kind, one after another, and writes the answers to out/form.
    resources:
      count:
        type: ask
        with: {message: How many, type: integer, default: 3}
      word:
        type: ask
        dependsOn: [count]
        with: {message: Which word, pattern: "^[a-z]+$"}
      pin:
        type: ask
        dependsOn: [word]
        with: {message: Which pin, kind: secret}
      region:
        type: ask
        dependsOn: [pin]
        with: {message: Which region, kind: select, choices: [{value: eu, label: Europe}, us]}
      colors:
        type: ask
        dependsOn: [region]
        with: {message: Which colors, kind: multiselect, choices: [red, green, blue]}
      sure:
        type: ask
        dependsOn: [colors]
        with: {message: Sure, kind: confirm}
      file:
        type: fs.file
        with:
          path: out/form
          content: >-
            ${{ resources.count.value + 1 }} ${{ resources.word.value }} ${{ resources.pin.value }}
            ${{ resources.region.value }} ${{ resources.colors.value.join("+") }} ${{ resources.sure.value }}
