version: 1
entities:
  t.token: {schema: {type: string}}
components:
  t.service:
    args:
      text: {type: string, default: first}
    secrets:
      password: {optional: true}
    resources:
      id: {type: random.id}
    actions:
      greet:
        title: Say hello
        args:
          name: {type: string, default: world}
          times: {type: integer, minimum: 1, default: 1}
          tags: {type: array, items: {type: string}, default: []}
          code: {type: string, secret: true, optional: true}
        env:
          NAME: ${{ params.name }}
          TWICE: ${{ params.times * 2 }}
          TAGS: ${{ params.tags.join("+") }}
          CODE: ${{ params.code }}
          TEXT: ${{ args.text }}
          PASSWORD: ${{ secrets.password }}
        script: |
          printf '%s' "$PASSWORD$CODE" >seen
          echo "hello $NAME $TWICE $TAGS $TEXT"
          echo "with $PASSWORD and $CODE" >&2
      fail: {script: "echo oh no >&2; exit 7"}
      wipe: {script: touch wiped, confirm: true}
      hang: {script: "sleep 1000 & sleep 1000", timeout: 300ms}
      hold:
        args: {word: {type: string, default: none}}
        env: {WORD: "${{ params.word }}"}
        script: &hold echo held >>trace.log; echo holding; sleep 1000 & until [ -e go ]; do sleep 0.02; done; kill $!
      tail: {script: *hold, readOnly: true}
      tick: {script: echo tick >>trace.log}
      ask: {args: {why: {type: string}}, script: "true"}
      shell: {terminal: true}

  # A new `edition`, or a new token on its wire, replaces `data`.
  t.store:
    args:
      edition: {type: integer, default: 1}
      note: {type: string, default: ""}
      extra: {type: boolean, default: false}
    inputs:
      after: {entity: t.token, optional: true}
    resources:
      data:
        type: command.local
        with:
          env: {KEY: "${{ self.key }}", EDITION: "${{ args.edition }}", AFTER: "${{ inputs.after }}"}
          create: echo "create $KEY" >>trace.log; cat token 2>/dev/null || echo "$KEY$EDITION"
          delete: echo "delete $KEY" >>trace.log
      extra:
        type: command.local
        if: ${{ args.extra }}
        with: {create: "true", delete: echo "delete extra" >>trace.log}
    outputs:
      token: {entity: t.token, value: "${{ resources.data.stdout }}"}
    show: {Note: "${{ args.note }}"}
    actions:
      backup:
        before: [destroy, replace]
        env: {KEY: "${{ self.key }}", EDITION: "${{ args.edition }}"}
        script: |
          [ ! -e "full-$KEY" ] || { echo the disk is full >&2; exit 1; }
          echo "backup $KEY $EDITION" >>trace.log
      farewell: {before: destroy, env: {KEY: "${{ self.key }}"}, script: echo "farewell $KEY" >>trace.log}

  # A new `edition` replaces `id` create-first, and leaves the token as it is.
  t.steady:
    args:
      edition: {type: integer, default: 1}
    resources:
      id: {type: random.id, replaceOn: "${{ args.edition }}"}
    outputs:
      token: {entity: t.token, value: "${{ size(resources.id.hex) > 0 ? 'same' : 'other' }}"}

  t.group:
    instances:
      inner: {type: t.service, schedule: {tick: "0 0 1 1 *"}}
