version: 1

entities:
  wireguard.member:
    title: WireGuard peer
    description: What the other peers know of one.
    color: "#7dd3fc"
    schema: &member
      type: object
      required: [name, address, publicKey]
      properties:
        name: {type: string}
        address: {type: string}
        publicKey: {type: string}
        endpoint: {type: [string, "null"]}
  wireguard.identity:
    title: WireGuard identity
    description: A peer with its private key.
    color: "#38bdf8"
    schema:
      type: object
      required: [name, address, prefix, privateKey]
      properties:
        name: {type: string}
        address: {type: string}
        prefix: {type: string}
        privateKey: {type: string}
        endpoint: {type: [string, "null"]}
  wireguard.members:
    title: WireGuard peers
    description: All the peers of a network, no two with one address.
    color: "#0ea5e9"
    schema:
      type: object
      required: [peers, addresses]
      properties:
        peers: {type: array, items: *member}
        addresses: {type: array, items: {type: string}, uniqueItems: true}
  wireguard.conf:
    title: WireGuard configuration
    description: A peer's name, and the secret text of its wg-quick file.
    color: "#2dd4bf"
    schema:
      type: object
      required: [name, text]
      properties:
        name: {type: string}
        text: {type: string}

components:
  wireguard.network:
    title: WireGuard network
    description: Gives each peer a key, an address and a wg-quick configuration that names all the others.
    category: WireGuard
    icon: network
    args:
      peers:
        type: object
        title: Peers
        description: By name. A name becomes the interface's, so it has at most 15 characters.
        minProperties: 1
        propertyNames:
          pattern: &name "^[A-Za-z0-9_-]{1,15}$"
          patternMessage: &nameWords 1 to 15 letters, digits, _ or -
        additionalProperties:
          type: object
          required: [host]
          additionalProperties: false
          properties:
            host: &host
              type: integer
              minimum: 1
              title: Host number
              description: Its place in the network. In 10.8.0.0/24, 2 is 10.8.0.2.
            endpoint:
              type: string
              pattern: &endpoint '^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$'
              patternMessage: &endpointWords HOST:PORT, such as vpn.example.test:51820
              title: Endpoint
              description: HOST:PORT, if the others can reach it. It listens on that port.
      network: &network
        type: string
        pattern: '^([0-9]{1,3}(\.[0-9]{1,3}){3}/(3[0-2]|[12]?[0-9])|[0-9A-Fa-f]*:[0-9A-Fa-f:.]+/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))$'
        patternMessage: a network with its prefix length, such as 10.8.0.0/24 or fd00::/64
        default: 10.8.0.0/24
        title: Network
        description: IPv4 or IPv6, with its prefix length.
      dir: &dir
        type: string
        minLength: 1
        optional: true
        title: Folder
        description: Where to write NAME.conf. Without one, configurations are only outputs.
    instances:
      peer:
        type: wireguard.peer
        forEach: ${{ args.peers }}
        args:
          name: ${{ each.key }}
          network: ${{ args.network }}
          # Working the address out here refuses a host outside the network before anything is planned.
          host: '${{ cidrHost(args.network, each.value.host) != "" ? each.value.host : null }}'
          endpoint: '${{ has(each.value.endpoint) ? each.value.endpoint : null }}'
      roster:
        type: wireguard.roster
        inputs:
          peers: peer.peer
      config:
        type: wireguard.config
        forEach: ${{ args.peers }}
        args:
          dir: ${{ args.dir }}
        inputs:
          identity: {instanceId: peer, output: identity, key: "${{ each.key }}"}
          peers: roster.peers
    outputs:
      peers: {entity: wireguard.members, title: Peers, from: roster.peers}
      configs: {entity: wireguard.conf, title: Configurations, from: config.config}

  wireguard.peer:
    title: WireGuard peer
    description: One peer's key and address.
    category: WireGuard
    icon: laptop
    args:
      name: {type: string, pattern: *name, patternMessage: *nameWords, title: Name}
      host: *host
      network: *network
      endpoint:
        type: string
        pattern: *endpoint
        patternMessage: *endpointWords
        optional: true
        title: Endpoint
        description: HOST:PORT, if the others can reach it. It listens on that port.
    resources:
      key:
        type: wireguard.key
    outputs:
      peer:
        entity: wireguard.member
        title: Peer
        value:
          name: ${{ args.name }}
          address: &address ${{ cidrHost(args.network, args.host) }}
          publicKey: ${{ resources.key.publicKey }}
          endpoint: ${{ args.endpoint }}
      identity:
        entity: wireguard.identity
        title: Identity
        value:
          name: ${{ args.name }}
          address: *address
          prefix: ${{ args.network.split("/")[1] }}
          privateKey: ${{ resources.key.privateKey }}
          endpoint: ${{ args.endpoint }}
    show:
      Address: *address
      Public key: {value: "${{ resources.key.publicKey }}", as: code}

  wireguard.roster:
    title: WireGuard roster
    description: Gathers the peers of a network, and fails if two have one address.
    category: WireGuard
    icon: users
    inputs:
      peers: {entity: wireguard.member, multiple: true, title: Peers}
    outputs:
      peers:
        entity: wireguard.members
        title: Peers
        value:
          peers: ${{ inputs.peers }}
          addresses: ${{ inputs.peers.map(p, p.address) }}
    show:
      Peers: ${{ size(inputs.peers) }}

  wireguard.config:
    title: WireGuard configuration
    description: One peer's configuration for wg-quick.
    category: WireGuard
    icon: file-cog
    args:
      dir: *dir
    inputs:
      identity: {entity: wireguard.identity, title: Identity}
      peers: {entity: wireguard.members, title: Peers}
    resources:
      file:
        type: fs.file
        if: ${{ args.dir != null }}
        with:
          path: ${{ args.dir }}/${{ inputs.identity.name }}.conf
          content: &text '${{ template("wg-quick.conf.j2", {"own": inputs.identity, "peers": inputs.peers.peers}) }}'
          mode: "0600"
    outputs:
      config:
        entity: wireguard.conf
        title: Configuration
        value:
          name: ${{ inputs.identity.name }}
          text: *text
    show:
      Configuration: {value: *text, as: qr}
      Path: '${{ resources.file == null ? "not written" : resources.file.path }}'
