version: 1

entities:
  ssh.public:
    title: SSH public key
    description: A line for authorized_keys, and its fingerprint.
    color: "#c4b5fd"
    schema:
      type: object
      required: [publicKey, fingerprint]
      properties:
        publicKey: {type: string}
        fingerprint: {type: string}
  ssh.pair:
    title: SSH key pair
    description: A public key with its private key.
    color: "#8b5cf6"
    extends: [ssh.public]
    schema:
      type: object
      required: [privateKey, publicKey, fingerprint]
      properties:
        privateKey: {type: string}
        publicKey: {type: string}
        fingerprint: {type: string}
  ssh.path:
    title: File on a server
    description: Its path there, and its hash.
    color: "#fcd34d"
    schema:
      type: object
      required: [path, sha256]
      properties:
        path: {type: string}
        sha256: {type: string}
  server:
    title: Server
    description: A machine, and how to log in to it over SSH.
    color: "#f59e0b"
    schema:
      type: object
      required: [name, address, port, user, machine]
      properties:
        name: {type: string, description: A host name for people and inventories.}
        address: {type: [string, "null"]}
        port: {type: integer}
        user: {type: string}
        privateKey: {type: [string, "null"], description: Null means the SSH agent.}
        hostKey: {type: [string, "null"], description: The pinned key. Null if SSH was never contacted.}
        machine: {type: string, description: Changes only when the machine is replaced.}
        groups: {type: array, items: {type: string}}
        guest: {type: [object, "null"], description: "For a Proxmox guest: its cluster's url, and its kind, vmid and machine."}

components:
  ssh.key:
    title: SSH key
    description: An Ed25519 key pair in OpenSSH's formats.
    category: Keys and passwords
    icon: key-round
    args:
      comment:
        type: string
        default: ""
        title: Comment
        description: Ends the public key's line. A change keeps the key.
    resources:
      key:
        type: ssh.key
        with:
          comment: ${{ args.comment }}
    outputs:
      pair:
        entity: ssh.pair
        title: Key pair
        value: ${{ resources.key }}
      public:
        entity: ssh.public
        title: Public key
        value:
          publicKey: ${{ resources.key.publicKey }}
          fingerprint: ${{ resources.key.fingerprint }}
    show:
      Fingerprint: {value: "${{ resources.key.fingerprint }}", as: code}

  ssh.files:
    title: SSH key files
    description: Writes a key pair as ssh-keygen does, to PATH and PATH.pub.
    category: Files
    icon: file-key
    args:
      path:
        type: string
        minLength: 1
        title: Path
        description: Of the private key. From the wired folder, or else from the workspace.
    inputs:
      pair: {entity: ssh.pair, title: Key pair}
      folder: {entity: fs.folder, optional: true, title: Folder}
    resources:
      private:
        type: fs.file
        with:
          path: '${{ inputs.folder == null ? "" : inputs.folder.path + "/" }}${{ args.path }}'
          content: ${{ inputs.pair.privateKey }}
          mode: "0600"
      public:
        type: fs.file
        with:
          path: ${{ resources.private.path }}.pub
          content: "${{ inputs.pair.publicKey }}\n"
    outputs:
      file:
        entity: fs.path
        title: Private key file
        value:
          path: ${{ resources.private.path }}
          publicPath: ${{ resources.public.path }}
    show:
      Path: ${{ resources.private.path }}

  ssh.server:
    title: Existing server
    description: A machine that is there already. Pins its host key, and lets commands, files and playbooks use it.
    category: Machines
    icon: server
    args:
      address:
        type: string
        minLength: 1
        title: Address
        description: A host name or an IP address.
      port: {type: integer, minimum: 1, maximum: 65535, default: 22, title: Port}
      user: {type: string, minLength: 1, default: root, title: User}
      name:
        type: string
        minLength: 1
        optional: true
        title: Name
        description: For messages and inventories. Without one, the address.
      groups:
        type: array
        items: {type: string, minLength: 1}
        default: []
        title: Groups
        description: For Ansible's inventory.
      hostKey:
        type: string
        minLength: 1
        optional: true
        title: Host key
        description: A key line or a SHA256 fingerprint. Without one, the key is pinned at the first login.
      generation:
        type: string
        default: ""
        title: Generation
        description: Change it after a reinstall. The host key is pinned anew, and all that is wired to the server runs again.
      timeout:
        type: string
        pattern: &duration ^[1-9][0-9]*[smhd]?$
        patternMessage: &durationWords a whole number with s, m, h or d, such as 5m
        default: 30s
        title: Timeout
        description: How long to wait for SSH.
    secrets:
      privateKey:
        optional: true
        title: Private key
        description: Used if no key pair is wired. With neither, the SSH agent logs in.
    inputs:
      key: {entity: ssh.pair, optional: true, title: Key pair}
    resources:
      # An address may change, so it cannot say which machine this is.
      id:
        type: random.id
      host:
        type: ssh.host
        with:
          address: ${{ args.address }}
          port: ${{ args.port }}
          user: ${{ args.user }}
          privateKey: &login '${{ inputs.key == null ? secrets.privateKey : inputs.key.privateKey }}'
          machine: &machine ${{ resources.id.hex }}/${{ args.generation }}
          hostKey: ${{ args.hostKey }}
          timeout: ${{ args.timeout }}
    outputs:
      server:
        entity: server
        title: Server
        value:
          name: '${{ args.name == null ? args.address : args.name }}'
          address: ${{ args.address }}
          port: ${{ args.port }}
          user: ${{ args.user }}
          privateKey: *login
          hostKey: ${{ resources.host.hostKey }}
          machine: *machine
          groups: ${{ args.groups }}
          guest: null
    show:
      Login: ${{ args.user }}@${{ args.address }}
    health: {resources: [host], wait: false}

  ssh.run:
    title: Command on a server
    description: Runs a shell script over SSH, once, and again when it, what it is given or the machine changes.
    category: Machines
    icon: terminal
    args:
      script:
        type: string
        format: multiline
        minLength: 1
        title: Script
        description: Run by the server's sh. What it prints is the output.
      undo:
        type: string
        format: multiline
        default: ""
        title: Undo script
        description: Run on destroy, and before the script runs again for a changed value on `after`. Editing it runs nothing.
      sudo: &sudo
        type: boolean
        default: false
        title: As root
        description: Through sudo, which must ask for no password. A login as root needs no sudo.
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
        description: Where the scripts run. Without one, the user's home.
      timeout:
        type: string
        pattern: *duration
        patternMessage: *durationWords
        default: 10m
        title: Timeout
        description: Such as 30s or 5m.
    secrets:
      secret:
        optional: true
        title: Secret
        description: The scripts get it as $SECRET. While it is set, the output is secret.
    inputs:
      server: &server {entity: server, title: Server}
      after:
        entity: any
        multiple: true
        optional: true
        title: After
        description: The script runs after these, and again when one of their values changes.
    resources:
      command:
        type: ssh.command
        replaceOn: ${{ inputs.after }}
        # With nothing to undo, a destroy does not need the server.
        retain: ${{ args.undo == "" }}
        with:
          server: ${{ inputs.server }}
          sudo: ${{ args.sudo }}
          env: >-
            ${{ args.env
              .merge(secrets.secret == null ? {} : {"SECRET": secrets.secret})
              .merge({"RUN_SCRIPT": args.script}) }}
          deleteEnv:
            UNDO_SCRIPT: ${{ args.undo }}
          dir: ${{ args.dir }}
          timeout: ${{ args.timeout }}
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

  ssh.file:
    title: File on a server
    description: Writes text, or a file of the workspace, over SSH.
    category: Machines
    icon: file-text
    args:
      path:
        type: string
        minLength: 1
        title: Path
        description: On the server. A relative one starts at the user's home.
      content:
        type: string
        format: multiline
        optional: true
        title: Content
      source:
        type: string
        minLength: 1
        reads: file
        optional: true
        title: Source file
        description: A file of the workspace, in place of the content.
      mode:
        type: string
        pattern: ^[0-7]?[0-7]{3}$
        patternMessage: three or four octal digits, such as 0644 or 0755
        optional: true
        title: Mode
        description: In octal. Without one, 0600 if the content is secret and 0644 if not.
      owner:
        type: string
        minLength: 1
        optional: true
        title: Owner
        description: A user, or user:group. Without one, whoever writes it.
      sudo: *sudo
    inputs:
      server: *server
      after:
        entity: any
        multiple: true
        optional: true
        title: After
        description: The file is written after these.
    resources:
      file:
        type: ssh.file
        with:
          server: ${{ inputs.server }}
          path: ${{ args.path }}
          content: ${{ args.content }}
          source: '${{ args.source == null ? null : filesDigest(args.source) }}'
          mode: ${{ args.mode }}
          owner: ${{ args.owner }}
          sudo: ${{ args.sudo }}
    outputs:
      file:
        entity: ssh.path
        title: File
        value:
          path: ${{ resources.file.path }}
          sha256: ${{ resources.file.sha256 }}
    show:
      Path: ${{ resources.file.path }}
