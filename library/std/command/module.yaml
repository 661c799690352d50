version: 1

entities:
  command.output:
    title: Output
    description: What a script printed.
    color: "#a3e635"
    schema: {type: string}

components:
  command.run:
    title: Command
    description: Runs a shell script on the machine that runs Wirebay, once, and again when it or what it is given changes.
    category: Commands and checks
    icon: terminal
    args:
      script:
        type: string
        format: multiline
        minLength: 1
        title: Script
        description: Run by sh. What it prints is the output.
      undo:
        type: string
        format: multiline
        default: ""
        title: Undo script
        description: Run on destroy, and before the script runs again for a changed value on `after`.
      env:
        type: object
        propertyNames:
          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
          patternMessage: letters, digits and _, with no digit first
        additionalProperties: {type: string}
        default: {}
        title: Variables
      dir:
        type: string
        optional: true
        title: Folder
        description: Where the scripts run. Without one, the workspace.
      timeout:
        type: string
        pattern: ^[1-9][0-9]*[smhd]?$
        patternMessage: a whole number with s, m, h or d, such as 5m
        default: 10m
        title: Timeout
        description: Such as 30s or 5m.
    secrets:
      secret:
        optional: true
        title: Secret
        description: The scripts get it as $SECRET. While it is set, the output is secret.
    inputs:
      after:
        entity: any
        multiple: true
        optional: true
        title: After
        description: The script runs after these, and again when one of their values changes.
    resources:
      command:
        type: command.local
        replaceOn: ${{ inputs.after }}
        with:
          env: >-
            ${{ args.env
              .merge(secrets.secret == null ? {} : {"SECRET": secrets.secret})
              .merge({"RUN_SCRIPT": args.script, "UNDO_SCRIPT": args.undo}) }}
          dir: ${{ args.dir }}
          timeout: ${{ args.timeout }}
          # Unlike `sh -c`, eval keeps a script that came from a secret out of the process's arguments.
          create: eval "$RUN_SCRIPT"
          update: eval "$RUN_SCRIPT"
          delete: eval "$UNDO_SCRIPT"
    outputs:
      stdout:
        entity: command.output
        title: Output
        value: ${{ resources.command.stdout }}
    show:
      Output: ${{ resources.command.stdout.split("\n", 2)[0] }}
