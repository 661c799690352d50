version: 1

entities:
  proxmox.access:
    title: Proxmox cluster
    description: How to reach a cluster, and its defaults for new guests.
    color: "#e57000"
    schema:
      type: object
      required: [url, tokenId, token]
      properties:
        url: {type: string}
        tokenId: {type: string}
        token: {type: string}
  proxmox.file:
    title: Proxmox image
    description: A cloud image, a container template or an ISO on a cluster's storage.
    color: "#fdba74"
    schema:
      type: object
      required: [volume, content, source]
      properties:
        volume: {type: string}
        content: {type: string}
        source: {type: string, description: Changes when the file's content does.}
  proxmox.volume:
    title: Proxmox data disk
    description: A disk that outlives the VM that it is attached to.
    color: "#b45309"
    schema:
      type: object
      required: [volume, node, shared, vmid, machine]
      properties:
        volume: {type: string}
        node: {type: string}
        shared: {type: boolean}
        vmid: {type: integer, description: Of the VM that holds it.}
        machine: {type: string, description: Tells that VM from another with its vmid.}

components:
  proxmox.cluster:
    title: Proxmox cluster
    description: A Proxmox VE cluster or a single node, reached with an API token.
    category: Machines
    icon: server-cog
    args:
      url:
        type: string
        pattern: ^https://
        patternMessage: an https address, such as https://pve.example.com:8006
        title: Address
        description: Of any node, such as https://pve.example.com:8006.
      tokenId:
        type: string
        pattern: ^[^=]+@[^=]+![^=]+$
        patternMessage: USER@REALM!NAME, such as wirebay@pve!main
        title: Token id
        description: Such as wirebay@pve!main.
      caFile:
        type: string
        reads: text
        optional: true
        title: CA file
        description: A copy of /etc/pve/pve-root-ca.pem. With no CA file and no fingerprint, the system's roots count.
      fingerprint:
        type: string
        pattern: &fingerprint ^([0-9A-Fa-f]{2}:?){32}$
        patternMessage: &fingerprintWords a SHA-256 fingerprint of 32 pairs, such as AB:CD:…
        optional: true
        title: Fingerprint
        description: The SHA-256 fingerprint of the node's certificate.
      fingerprints:
        type: array
        items: {type: string, pattern: *fingerprint, patternMessage: *fingerprintWords}
        default: []
        title: More fingerprints
        description: For an address that leads to several nodes.
      nodes:
        type: array
        items: {type: string, minLength: 1}
        default: []
        title: Allowed nodes
        description: Where new guests may be placed. With none, any node.
      storage: {type: string, optional: true, title: Storage, description: "For new disks, such as local-lvm."}
      bridge: {type: string, optional: true, title: Bridge, description: "For new guests. Without one, the template's, or vmbr0."}
      nameserver: {type: string, optional: true, title: Nameserver, description: For new guests.}
      searchDomain: {type: string, optional: true, title: Search domain, description: For new guests.}
      heavyTasks:
        type: integer
        minimum: 1
        maximum: 64
        default: 2
        title: Heavy tasks
        description: How many clones, creates, migrations, downloads and deletes run at once.
    secrets:
      token: {title: Token secret}
    outputs:
      cluster:
        entity: proxmox.access
        title: Cluster
        value:
          url: ${{ args.url }}
          tokenId: ${{ args.tokenId }}
          token: ${{ secrets.token }}
          ca: '${{ args.caFile == null ? null : workspaceFile(args.caFile) }}'
          fingerprints: ${{ [?args.?fingerprint] + args.fingerprints }}
          nodes: ${{ args.nodes }}
          storage: ${{ args.storage }}
          bridge: ${{ args.bridge }}
          nameserver: ${{ args.nameserver }}
          searchDomain: ${{ args.searchDomain }}
          heavyTasks: ${{ args.heavyTasks }}
    show:
      Address: {value: "${{ args.url }}", as: link}

  proxmox.image:
    title: Proxmox image
    description: Has the cluster download a cloud image, a container template or an ISO.
    category: Machines
    icon: disc-3
    args:
      url:
        type: string
        pattern: ^https?://
        patternMessage: an http or https address
        title: Address
        description: A file that ends in .xz, .gz, .zst or .bz2 is unpacked.
      checksum: {type: string, optional: true, title: Checksum, description: "Of the file at the address, such as sha256:9f86…"}
      content:
        type: string
        enum: [import, vztmpl, iso]
        optional: true
        title: Content
        description: A cloud image is import, and a container template is vztmpl. Without one, the file's ending tells.
      storage:
        type: string
        optional: true
        title: Storage
        description: Without one, a storage that takes this content, shared if possible.
      node:
        type: string
        optional: true
        title: Node
        description: Without one, a local storage gets a copy on each allowed node.
      fileName: {type: string, optional: true, title: File name, description: "Without one, a name that is this card's alone."}
      timeout: &timeout
        type: string
        pattern: ^[1-9][0-9]*[smhd]?$
        patternMessage: a whole number with s, m, h or d, such as 5m
        default: 15m
        title: Timeout
        description: For each task and each wait.
    inputs:
      cluster: &cluster {entity: proxmox.access, title: Cluster}
    resources:
      image:
        type: proxmox.image
        with:
          cluster: ${{ inputs.cluster }}
          url: ${{ args.url }}
          checksum: ${{ args.checksum }}
          content: ${{ args.content }}
          storage: ${{ args.storage }}
          node: ${{ args.node }}
          fileName: ${{ args.fileName }}
          timeout: ${{ args.timeout }}
    outputs:
      image:
        entity: proxmox.file
        title: Image
        value:
          volume: ${{ resources.image.volume }}
          content: ${{ resources.image.content }}
          source: ${{ [args.url, ?args.?checksum].join(" ") }}
    show:
      Volume: ${{ resources.image.volume }}

  proxmox.disk:
    title: Proxmox data disk
    description: A disk that outlives the VM that it is wired to.
    category: Machines
    icon: hard-drive
    args:
      size: {type: integer, minimum: 1, title: Size, description: In GiB. It can grow and never shrinks.}
      storage: &storage {type: string, optional: true, title: Storage, description: "Without one, the cluster's."}
      node:
        type: string
        optional: true
        title: Node
        description: On a local storage, this is its VM's node too.
      format: &format
        type: string
        enum: [raw, qcow2, vmdk]
        optional: true
        title: Disk format
        description: Without one, qcow2 on a storage of files, since raw has no snapshots there.
      retain: {type: boolean, default: false, title: Retain, description: A destroy leaves the disk standing.}
      timeout: *timeout
    inputs:
      cluster: *cluster
    resources:
      disk:
        type: proxmox.disk
        retain: ${{ args.retain }}
        with:
          cluster: ${{ inputs.cluster }}
          size: ${{ args.size }}
          storage: ${{ args.storage }}
          format: ${{ args.format }}
          node: ${{ args.node }}
          defaultName: ${{ self.key }}
          timeout: ${{ args.timeout }}
    outputs:
      disk:
        entity: proxmox.volume
        title: Disk
        value:
          volume: ${{ resources.disk.volume }}
          node: ${{ resources.disk.node }}
          shared: ${{ resources.disk.shared }}
          vmid: ${{ resources.disk.vmid }}
          machine: ${{ resources.disk.machineId }}
    show:
      Volume: ${{ resources.disk.volume }}
      Device: ${{ resources.disk.device }}

  proxmox.vm:
    title: Proxmox VM
    description: A virtual machine that is cloned from a template, made from a wired image, or blank.
    category: Machines
    icon: monitor
    args:
      name: &name
        type: string
        pattern: ^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$
        patternMessage: a DNS name of letters, digits and inner hyphens
        optional: true
        title: Name
        description: Also its host name. Without one, the card's id.
      template: &template {type: string, optional: true, title: Template, description: "What to clone, by name or vmid."}
      cores: &cores {type: integer, minimum: 1, optional: true, title: Cores}
      cpu:
        type: string
        optional: true
        title: CPU type
        description: Such as host or x86-64-v3. Without one, the template's, or x86-64-v2-AES.
      memory: &memory {type: integer, minimum: 16, optional: true, title: Memory, description: In MiB.}
      diskSize: &diskSize
        type: integer
        minimum: 1
        optional: true
        title: Disk size
        description: Of the boot disk, in GiB. It can grow and never shrinks.
      address: &address
        type: string
        pattern: ^(dhcp|[0-9A-Fa-f:.]+/[0-9]{1,3})$
        patternMessage: an address with its prefix, such as 10.0.0.5/24, or dhcp
        optional: true
        title: Address
        description: With its prefix, such as 10.0.0.5/24. Without one, DHCP.
      gateway: &gateway {type: string, optional: true, title: Gateway, description: For a static address.}
      tags: &tags
        type: array
        items:
          type: string
          pattern: ^[A-Za-z0-9_][A-Za-z0-9_+.-]*$
          patternMessage: letters, digits, _, +, . and -
        optional: true
        title: Tags
        description: Also its groups in Ansible's inventory.
      user: {type: string, optional: true, title: User, description: "Who gets the keys. Without one, the template's, or root."}
      sshKeys: &sshKeys {type: array, items: {type: string}, default: [], title: SSH keys, description: Public keys.}
      sshKeyFiles: &sshKeyFiles
        type: array
        items: {type: string}
        reads: text
        default: []
        title: SSH key files
        description: Such as ~/.ssh/id_ed25519.pub.
      node: &node
        type: string
        optional: true
        title: Node
        description: Without one, the allowed node with the most free memory. A change migrates the guest.
      vmid: &vmid
        type: integer
        minimum: 100
        maximum: 999999999
        optional: true
        title: VM id
        description: Without one, the next that is free.
      pool: &pool {type: string, optional: true, title: Pool, description: One that the cluster has.}
      storage: *storage
      format: *format
      discard: {type: boolean, optional: true, title: Discard, description: The boot disk gives freed space back.}
      ssd: {type: boolean, optional: true, title: SSD emulation, description: Of the boot disk.}
      iothread: {type: boolean, optional: true, title: IO thread, description: For the boot disk.}
      full: &full {type: boolean, default: true, title: Full clone, description: A linked clone shares its template's disk.}
      disks:
        type: object
        propertyNames: {pattern: "^(scsi|virtio)[1-9]$", patternMessage: "scsi1 to scsi9, or virtio1 to virtio9"}
        additionalProperties:
          type: object
          required: [size]
          additionalProperties: false
          properties:
            size: &size {type: integer, minimum: 1, title: Size, description: In GiB.}
            storage: &diskStorage {type: string, title: Storage, description: "Without one, the boot disk's."}
            format: {type: string, enum: [raw, qcow2, vmdk], title: Format}
            discard: {type: boolean, title: Discard}
            ssd: {type: boolean, title: SSD emulation}
            iothread: {type: boolean, title: IO thread}
        default: {}
        title: More disks
        description: By slot, such as scsi1. They are deleted with the VM.
      machine: {type: string, optional: true, title: Machine type, description: Such as q35 or pc.}
      uefi: {type: boolean, optional: true, title: UEFI, description: "With an EFI disk beside the boot disk, and no Secure Boot."}
      agent:
        type: boolean
        optional: true
        title: Guest agent
        description: On if it runs qemu-guest-agent, which tells a DHCP address. Off to find that through DNS.
      upgrade:
        type: boolean
        optional: true
        title: Upgrade packages
        description: At the first boot, and after each new name, key or address. Off in a new VM.
      pci:
        type: object
        propertyNames: {pattern: "^hostpci[0-9]$", patternMessage: hostpci0 to hostpci9}
        additionalProperties:
          type: object
          required: [mapping]
          additionalProperties: false
          properties:
            mapping: &mapping {type: string, title: Mapping, description: "From Datacenter, Resource Mappings."}
            pcie: {type: boolean, title: PCI Express, description: It takes the machine type q35.}
        default: {}
        title: PCI devices
        description: By slot, such as hostpci0.
      usb:
        type: object
        propertyNames: {pattern: "^usb[0-9]$", patternMessage: usb0 to usb9}
        additionalProperties:
          type: object
          required: [mapping]
          additionalProperties: false
          properties:
            mapping: *mapping
        default: {}
        title: USB devices
        description: By slot, such as usb0.
      bridge: &bridge {type: string, optional: true, title: Bridge, description: "Without one, the cluster's."}
      vlan: &vlan {type: integer, minimum: 1, maximum: 4094, optional: true, title: VLAN}
      mac: &mac {type: string, optional: true, title: MAC address}
      networks: &networks
        type: object
        propertyNames: {pattern: "^net[1-9]$", patternMessage: net1 to net9}
        additionalProperties:
          type: object
          required: [bridge]
          additionalProperties: false
          properties:
            bridge: {type: string, title: Bridge}
            vlan: {type: integer, minimum: 1, maximum: 4094, title: VLAN}
            mac: {type: string, title: MAC address}
            address: {type: string, title: Address, description: "With its prefix, or dhcp. Without one, it gets none."}
            gateway: {type: string, title: Gateway}
        default: {}
        title: More network cards
        description: By slot, such as net1.
      nameserver: &nameserver {type: string, optional: true, title: Nameserver, description: "Without one, the cluster's."}
      searchDomain: &searchDomain {type: string, optional: true, title: Search domain}
      started: &started {type: boolean, default: true, title: Started}
      onBoot: &onBoot {type: boolean, optional: true, title: Start with the node}
      replaceOn: &replaceOn
        type: array
        items: {type: string, enum: [template, image, sshKeys, nameserver, mac]}
        default: []
        title: Replace on
        description: A change to one of these makes a new machine.
      replace: &replace
        type: string
        enum: [delete-first, create-first]
        default: delete-first
        title: Replacement order
      snapshot: &snapshot {type: boolean, default: false, title: Snapshot, description: Takes one before a reboot or a resize.}
      ssh: &ssh
        type: boolean
        optional: true
        title: Wait for SSH
        description: Logs in and pins the host key. It is on when a key pair is wired; with none, the SSH agent logs in.
      sshPort: &sshPort {type: integer, minimum: 1, maximum: 65535, default: 22, title: SSH port}
      hostKey: &hostKey
        type: string
        minLength: 1
        optional: true
        title: Host key
        description: A key line or a SHA256 fingerprint. Without one, the key is pinned at the first login.
      timeout: *timeout
    inputs:
      cluster: *cluster
      image: &image {entity: proxmox.file, optional: true, title: Image}
      key: &key {entity: ssh.pair, optional: true, title: Key pair, description: "It is installed, and logs in."}
      authorize: &authorize {entity: ssh.public, multiple: true, optional: true, title: More keys}
      dataDisks: {entity: proxmox.volume, multiple: true, optional: true, title: Data disks}
    resources:
      guest:
        type: proxmox.vm
        with:
          <<: &guest
            cluster: ${{ inputs.cluster }}
            name: ${{ args.name }}
            defaultName: ${{ self.key }}
            template: ${{ args.template }}
            full: '${{ args.template == null ? null : args.full }}'
            image: ${{ inputs.image }}
            node: ${{ args.node }}
            vmid: ${{ args.vmid }}
            cores: ${{ args.cores }}
            memory: ${{ args.memory }}
            diskSize: ${{ args.diskSize }}
            disks: ${{ args.disks }}
            storage: ${{ args.storage }}
            bridge: ${{ args.bridge }}
            vlan: ${{ args.vlan }}
            mac: ${{ args.mac }}
            networks: ${{ args.networks }}
            pool: ${{ args.pool }}
            tags: ${{ args.tags }}
            nameserver: ${{ args.nameserver }}
            searchDomain: ${{ args.searchDomain }}
            sshKeys: >-
              ${{ args.sshKeys + args.sshKeyFiles.map(path, workspaceFile(path))
                + inputs.authorize.map(it, it.publicKey) + (inputs.key == null ? [] : [inputs.key.publicKey]) }}
            address: ${{ args.address }}
            gateway: ${{ args.gateway }}
            started: ${{ args.started }}
            onBoot: ${{ args.onBoot }}
            replaceOn: ${{ args.replaceOn }}
            replace: ${{ args.replace }}
            snapshot: ${{ args.snapshot }}
            timeout: ${{ args.timeout }}
          machine: ${{ args.machine }}
          cpu: ${{ args.cpu }}
          uefi: ${{ args.uefi }}
          agent: ${{ args.agent }}
          upgrade: ${{ args.upgrade }}
          format: ${{ args.format }}
          discard: ${{ args.discard }}
          ssd: ${{ args.ssd }}
          iothread: ${{ args.iothread }}
          pci: ${{ args.pci }}
          usb: ${{ args.usb }}
          user: ${{ args.user }}
          dataDisks: ${{ inputs.dataDisks }}
      host:
        type: ssh.host
        if: >-
          ${{ args.?ssh.orValue(inputs.key != null)
            && (args.template != null || inputs.image != null && inputs.image.content != "iso") }}
        with:
          <<: &login
            address: ${{ resources.guest.address }}
            port: ${{ args.sshPort }}
            user: ${{ resources.guest.user }}
            privateKey: '${{ inputs.key == null ? null : inputs.key.privateKey }}'
            machine: ${{ resources.guest.machineId }}
          hostKey: ${{ args.hostKey }}
          timeout: ${{ args.timeout }}
          boot: ${{ resources.guest.boot }}
          wait: ${{ args.started }}
          installKey: true
          cloudInit: true
    outputs:
      server:
        entity: server
        title: Server
        value:
          <<: *login
          name: ${{ resources.guest.name }}
          hostKey: &pinned '${{ resources.host == null ? null : resources.host.hostKey }}'
          groups: ${{ args.?tags.orValue([]).map(tag, tag.lowerAscii()) }}
          guest:
            cluster: &clusterAddress {url: "${{ inputs.cluster.url }}"}
            kind: qemu
            vmid: ${{ resources.guest.vmid }}
            machine: ${{ resources.guest.machineId }}
    show: &show
      Address: ${{ resources.guest.address }}
    health: &health
      if: ${{ args.started }}
      resources: [guest, host]
      every: 1m
      timeout: 30s
      wait: false
    actions:
      <<: &power
        start:
          title: Start
          call: {resource: guest, verb: start}
        stop:
          title: Shut down
          description: An update that reads the guest starts it again, unless its `started` is off.
          args:
            force:
              type: boolean
              default: false
              title: Force
              description: Pull the plug if it has not shut down in time.
          call: {resource: guest, verb: stop, with: {force: "${{ params.force }}"}}
          confirm: true
        reboot:
          title: Reboot
          call: {resource: guest, verb: reboot}
          confirm: true
      snapshot:
        title: Take a snapshot
        args:
          <<: &snapshotArgs
            name:
              type: string
              pattern: ^[A-Za-z][A-Za-z0-9_-]{1,39}$
              patternMessage: a letter, then 1 to 39 of A-Z a-z 0-9 _ -
              optional: true
              title: Name
              description: Without one, it is named after the time.
            description: {type: string, optional: true, title: Description}
          memory: {type: boolean, default: false, title: Include memory}
        call: &snapshotCall {resource: guest, verb: snapshot, with: "${{ params }}"}

  proxmox.container:
    title: Proxmox container
    description: An LXC container that is made from an OS template or a wired image, or is cloned.
    category: Machines
    icon: container
    args:
      name: *name
      osTemplate:
        type: string
        optional: true
        title: OS template
        description: A volume, such as local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst.
      template: *template
      cores: *cores
      memory: *memory
      swap: {type: integer, minimum: 0, optional: true, title: Swap, description: In MiB.}
      diskSize: *diskSize
      address: *address
      gateway: *gateway
      tags: *tags
      sshKeys: *sshKeys
      sshKeyFiles: *sshKeyFiles
      node: *node
      vmid: *vmid
      pool: *pool
      storage: *storage
      full: *full
      disks:
        type: object
        propertyNames: {pattern: "^mp[0-9]$", patternMessage: mp0 to mp9}
        additionalProperties:
          type: object
          required: [size, path]
          additionalProperties: false
          properties:
            size: *size
            path: {type: string, title: Path, description: Where it is mounted.}
            storage: *diskStorage
        default: {}
        title: Mount points
        description: By slot, such as mp0. They are deleted with the container.
      unprivileged:
        type: boolean
        optional: true
        title: Unprivileged
        description: A new container is, unless this is off. A change replaces it.
      nesting:
        type: boolean
        optional: true
        title: Nesting
        description: Docker and a recent systemd need it. On in a new unprivileged container.
      features:
        type: object
        additionalProperties: false
        properties:
          nesting: {type: boolean, title: Nesting}
          keyctl: {type: boolean, title: keyctl}
          fuse: {type: boolean, title: FUSE}
          mknod: {type: boolean, title: Device nodes}
          mount: {type: string, title: File systems, description: Such as nfs;cifs.}
        default: {}
        title: Features
        description: Only root may set any but nesting. The plan gives the command for those that the container lacks.
      bindMounts:
        type: object
        propertyNames: {pattern: "^mp[0-9]$", patternMessage: mp0 to mp9}
        additionalProperties:
          type: object
          required: [source, path]
          additionalProperties: false
          properties:
            source: {type: string, title: Source, description: A folder of the node.}
            path: {type: string, title: Path, description: Where it is mounted.}
            readOnly: {type: boolean, title: Read only}
        default: {}
        title: Bind mounts
        description: By slot, such as mp1. Only root may set them. The plan gives the command for those that the container lacks.
      bridge: *bridge
      vlan: *vlan
      mac: *mac
      networks: *networks
      nameserver: *nameserver
      searchDomain: *searchDomain
      started: *started
      onBoot: *onBoot
      replaceOn: *replaceOn
      replace: *replace
      snapshot: *snapshot
      ssh: *ssh
      sshPort: *sshPort
      hostKey: *hostKey
      timeout: *timeout
    inputs:
      cluster: *cluster
      image: *image
      key: *key
      authorize: *authorize
    resources:
      guest:
        type: proxmox.container
        with:
          <<: *guest
          osTemplate: ${{ args.osTemplate }}
          swap: ${{ args.swap }}
          unprivileged: ${{ args.unprivileged }}
          nesting: ${{ args.nesting }}
          features: ${{ args.features }}
          bindMounts: ${{ args.bindMounts }}
      host:
        type: ssh.host
        if: ${{ args.?ssh.orValue(inputs.key != null) }}
        with:
          <<: *login
          hostKey: ${{ args.hostKey }}
          timeout: ${{ args.timeout }}
          boot: ${{ resources.guest.boot }}
          wait: ${{ args.started }}
          installKey: true
    outputs:
      server:
        entity: server
        title: Server
        value:
          <<: *login
          name: ${{ resources.guest.name }}
          hostKey: *pinned
          groups: ${{ args.?tags.orValue([]).map(tag, tag.lowerAscii()) }}
          guest:
            cluster: *clusterAddress
            kind: lxc
            vmid: ${{ resources.guest.vmid }}
            machine: ${{ resources.guest.machineId }}
    show: *show
    health: *health
    actions:
      <<: *power
      snapshot: {title: Take a snapshot, args: *snapshotArgs, call: *snapshotCall}
