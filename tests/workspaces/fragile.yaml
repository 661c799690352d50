# Objects that show any mistake in recovery: a second create makes a second object.
version: 1

components:
  fragile.thing:
    description: >-
      The files world/NAME.PID and files/NAME. A new name replaces both. Each write has two lines in trace.log, and between
      them a child and two grandchildren, one in a session of its own. While faults/hold-NAME exists, a create does not answer.
    args: &args
      name: {type: string}
      text: {type: string, default: ""}
    inputs: &inputs
      after: {entity: lab.token, multiple: true, optional: true}
    resources:
      object:
        type: command.local
        replaceOn: ${{ args.name }}
        with: &object
          env:
            NAME: ${{ args.name }}
            TEXT: ${{ args.text }}
            AFTER: ${{ inputs.after.join(",") }}
            BEGIN: |
              sleep 600 >/dev/null 2>&1 &
              family="$! $(sleep 600 >/dev/null 2>&1 & echo $!) $(setsid sleep 600 >/dev/null 2>&1 & echo $!)"
              echo "begin $NAME" >> trace.log
              sleep 0.01
            END: |
              echo "end $NAME" >> trace.log
              while [ -e "faults/hold-$NAME" ]; do sleep 0.05; done
              kill -s KILL $family
              echo "$NAME"
          create: eval "$BEGIN"; mkdir -p world; echo "$TEXT" > "world/$NAME.$$"; eval "$END"
          update: eval "$BEGIN"; for it in "world/$NAME".*; do echo "$TEXT" > "$it"; done; eval "$END"
          delete: eval "$BEGIN"; set -- "world/$NAME".*; rm -f "$1"; eval "$END"
          read: set -- "world/$NAME".*; [ -e "$1" ] || exit 3; echo "$NAME"
      file: &file
        type: fs.file
        with:
          path: files/${{ resources.object.stdout }}
          content: ${{ args.text }}
    outputs: &outputs
      token:
        entity: lab.token
        value: ${{ resources.object.stdout }}

  fragile.first:
    description: The same, with the new one made before the old one goes.
    args: *args
    inputs: *inputs
    resources:
      object:
        type: command.local
        replaceOn: ${{ args.name }}
        replace: create-first
        with: *object
      file: *file
    outputs: *outputs
