version: 1

entities:
  ansible.applied:
    title: Applied playbook
    description: A playbook's path, once it has been applied. It stays the same when the playbook runs again.
    color: "#f87171"
    schema: {type: string}

components:
  ansible.playbook:
    title: Playbook
    description: Runs an Ansible playbook on the wired servers, and again when its files, variables or machines change.
    category: Machines
    icon: scroll-text
    args:
      playbook:
        type: string
        minLength: 1
        reads: playbook
        title: Playbook
        description: Its path from the workspace. Its roles and variable files are taken along.
      include:
        type: array
        items: {type: string, minLength: 1}
        default: []
        reads: folder
        title: Further files
        description: Files or folders that are not found by reading it. A change in them runs it again, and a remote runner gets them.
      inventory:
        type: string
        minLength: 1
        optional: true
        reads: inventory
        title: Inventory
        description: A file or a folder, for its groups and variables. Without one, the one that Ansible is set to use, or one with a usual name.
      vars:
        type: object
        default: {}
        title: Variables
        description: They outrank the playbook's own, and are never read as templates.
      groups:
        type: object
        additionalProperties: {type: array, items: {type: string}}
        default: {}
        title: Groups
        description: The names of the servers in each group. A server's own groups count too.
      become:
        type: boolean
        default: false
        title: Become root
      tags:
        type: array
        items: {type: string, minLength: 1}
        default: []
        title: Only these tags
      skipTags:
        type: array
        items: {type: string, minLength: 1}
        default: []
        title: Skip these tags
      timeout:
        type: string
        pattern: ^[1-9][0-9]*[smhd]?$
        patternMessage: a whole number with s, m, h or d, such as 30m
        default: 1h
        title: Timeout
        description: For one run of the whole playbook.
      check:
        type: boolean
        optional: true
        title: Use check mode
        description: Unset, a plan and a refresh use check mode unless something would really run in it. If true, they use it even then.
    secrets:
      secretVars:
        optional: true
        title: Secret variables
        description: "A map in YAML or JSON, such as {db_password: …}."
      becomePassword:
        optional: true
        title: Become password
        description: For sudo.
      vaultPassword:
        optional: true
        title: Vault password
        description: Opens what Ansible Vault has encrypted.
    inputs:
      servers:
        entity: server
        multiple: true
        title: Servers
      after:
        entity: any
        multiple: true
        optional: true
        title: After
        description: The playbook runs after these. A change in them does not make it run again.
    resources:
      playbook:
        type: ansible.playbook
        with:
          playbook: ${{ args.playbook }}
          files: ${{ filesDigest(args.playbook) }}
          include: ${{ args.include.map(path, filesDigest(path)) }}
          inventory: ${{ args.inventory }}
          inventoryFiles: '${{ args.inventory == null ? null : filesDigest(args.inventory) }}'
          servers: ${{ inputs.servers }}
          vars: ${{ args.vars }}
          secretVars: "${{ secrets.secretVars == null ? null : fromYaml(secrets.secretVars) }}"
          groups: ${{ args.groups }}
          become: ${{ args.become }}
          becomePassword: ${{ secrets.becomePassword }}
          vaultPassword: ${{ secrets.vaultPassword }}
          tags: ${{ args.tags }}
          skipTags: ${{ args.skipTags }}
          timeout: ${{ args.timeout }}
          check: ${{ args.check }}
          unguardedCheck: ${{ args.check == true }}
      note:
        type: proxmox.note
        forEach: "${{ inputs.servers.filter(s, s.?guest.hasValue()).transformMapEntry(i, s, {s.name: s.guest}) }}"
        with:
          guest: ${{ each.value }}
          name: ${{ args.playbook }}
          text: ${{ resources.playbook.digest }} at ${{ resources.playbook.appliedAt }}
    outputs:
      applied:
        entity: ansible.applied
        title: Applied
        value: ${{ args.playbook }}
    show:
      Applied: ${{ resources.playbook.appliedAt }}
      Result: ${{ resources.playbook.summary }}
