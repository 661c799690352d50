version: 1

entities:
  tls.trust:
    title: Trusted certificate
    description: An authority's public certificates, without its key.
    color: "#ca9a04"
    schema:
      type: object
      required: [certificate, root]
      properties:
        certificate: {type: string}
        root: {type: string}
  tls.issuer:
    title: Authority
    description: An authority's certificate with the key that signs.
    color: "#f59e0b"
    extends: [tls.trust]
    schema: &keyed
      type: object
      required: [certificate, chain, root, key]
      properties:
        certificate: {type: string}
        chain: {type: string}
        root: {type: string}
        key: {type: string}
  tls.identity:
    title: Certificate
    description: A certificate with its chain and its key.
    color: "#22c55e"
    schema: *keyed

components:
  tls.authority:
    title: Certificate authority
    description: A private authority. It is a root, or an intermediate if a parent is wired. Renewal keeps its key.
    category: Certificates
    icon: shield-check
    args:
      commonName:
        type: string
        minLength: 1
        maxLength: 64
        title: Common name
      organization: &organization
        type: string
        minLength: 1
        maxLength: 64
        optional: true
        title: Organization
      algorithm: &algorithm
        type: string
        enum: [ecdsa-p256, ecdsa-p384, ed25519]
        default: ecdsa-p256
        title: Key algorithm
        description: A change makes a new key.
      validity:
        type: string
        pattern: &time ^[1-9][0-9]*[smhd]$
        patternMessage: &timeWords a whole number with s, m, h or d, such as 365d
        default: 3650d
        title: Validity
        description: Such as 3650d or 12h.
      renewBefore: &renewBefore
        type: string
        pattern: *time
        patternMessage: *timeWords
        optional: true
        title: Renew before
        description: An update renews it this long before it expires. Without one, a third of the validity.
    inputs:
      parent: {entity: tls.issuer, optional: true, title: Parent}
    resources:
      key: &key
        type: tls.key
        with:
          algorithm: ${{ args.algorithm }}
      certificate:
        type: tls.authority
        with:
          key: ${{ resources.key.privateKey }}
          commonName: ${{ args.commonName }}
          organization: ${{ args.organization }}
          validity: ${{ args.validity }}
          renewBefore: ${{ args.renewBefore }}
          issuerChain: '${{ inputs.parent == null ? null : inputs.parent.chain }}'
          issuerKey: '${{ inputs.parent == null ? null : inputs.parent.key }}'
    outputs:
      authority:
        entity: tls.issuer
        title: Authority
        value: &withKey
          certificate: ${{ resources.certificate.certificate }}
          chain: ${{ resources.certificate.chain }}
          root: ${{ resources.certificate.root }}
          key: ${{ resources.key.privateKey }}
          fingerprint: ${{ resources.certificate.fingerprint }}
          notAfter: ${{ resources.certificate.notAfter }}
      trust:
        entity: tls.trust
        title: Trust
        description: Its certificate and its root, without its key.
        value:
          certificate: ${{ resources.certificate.certificate }}
          root: ${{ resources.certificate.root }}
    show:
      Name: ${{ args.commonName }}
      Expires: &expires ${{ resources.certificate.notAfter.split("T")[0] }}
    health: &health {resources: [certificate], wait: false}

  tls.certificate:
    title: Certificate
    description: A certificate for a server or a client. An update renews it as it nears expiry.
    category: Certificates
    icon: award
    args:
      names:
        type: array
        items:
          type: string
          pattern: '^((\*\.)?[A-Za-z0-9_\u00a1-\uffff-]+(\.[A-Za-z0-9_\u00a1-\uffff-]+)*\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$'
          patternMessage: a DNS name, such as example.test or *.example.test, or an IP address
        minItems: 1
        title: Names
        description: DNS names, wildcards and IP addresses.
      usages:
        type: array
        items: {type: string, enum: [server, client]}
        minItems: 1
        uniqueItems: true
        default: [server]
        title: Usages
      commonName:
        type: string
        minLength: 1
        maxLength: 64
        optional: true
        title: Common name
        description: Without one, the first of the names.
      organization: *organization
      algorithm: *algorithm
      validity:
        type: string
        pattern: *time
        patternMessage: *timeWords
        default: 90d
        title: Validity
        description: Such as 90d or 12h. It never outlives its authority.
      renewBefore: *renewBefore
    inputs:
      authority: {entity: tls.issuer, title: Authority}
    resources:
      key: *key
      certificate:
        type: tls.certificate
        with:
          key: ${{ resources.key.privateKey }}
          names: ${{ args.names }}
          usages: ${{ args.usages }}
          commonName: ${{ args.commonName }}
          organization: ${{ args.organization }}
          validity: ${{ args.validity }}
          renewBefore: ${{ args.renewBefore }}
          issuerChain: ${{ inputs.authority.chain }}
          issuerKey: ${{ inputs.authority.key }}
    outputs:
      certificate:
        entity: tls.identity
        title: Certificate
        value: *withKey
    show:
      Names: ${{ args.names.join(", ") }}
      Expires: *expires
    health: *health

  tls.files:
    title: Certificate files
    description: Writes a certificate with its intermediates to PATH.crt, and its key to PATH.key.
    category: Files
    icon: file-badge
    args:
      path:
        type: string
        minLength: 1
        title: Path
        description: Without .crt or .key. From the wired folder, or else from the workspace.
    inputs:
      certificate: {entity: tls.identity, title: Certificate}
      folder: &folder {entity: fs.folder, optional: true, title: Folder}
    resources:
      certificate:
        type: fs.file
        with:
          path: '${{ inputs.folder == null ? "" : inputs.folder.path + "/" }}${{ args.path }}.crt'
          # Whoever trusts the root has it already.
          content: ${{ inputs.certificate.certificate }}${{ inputs.certificate.chain.replace(inputs.certificate.certificate, "").replace(inputs.certificate.root, "") }}
      key:
        type: fs.file
        with:
          path: '${{ inputs.folder == null ? "" : inputs.folder.path + "/" }}${{ args.path }}.key'
          content: ${{ inputs.certificate.key }}
          mode: "0600"
    outputs:
      file:
        entity: fs.path
        title: Certificate file
        value:
          path: ${{ resources.certificate.path }}
          keyPath: ${{ resources.key.path }}
          sha256: ${{ resources.certificate.sha256 }}
    show:
      Certificate: ${{ resources.certificate.path }}
      Key: ${{ resources.key.path }}

  tls.bundle:
    title: Trust bundle
    description: Writes the root certificates of some authorities to one file, for clients to trust.
    category: Files
    icon: file-check
    args:
      path:
        type: string
        minLength: 1
        title: Path
        description: From the wired folder, or else from the workspace.
    inputs:
      trust: {entity: tls.trust, multiple: true, title: Trust}
      folder: *folder
    resources:
      file:
        type: fs.file
        with:
          path: '${{ inputs.folder == null ? "" : inputs.folder.path + "/" }}${{ args.path }}'
          content: ${{ inputs.trust.map(t, t.root).distinct().join("") }}
    outputs:
      file:
        entity: fs.path
        title: File
        value:
          path: ${{ resources.file.path }}
          sha256: ${{ resources.file.sha256 }}
    show:
      Path: ${{ resources.file.path }}
