# A private certificate authority, a WireGuard network, a password and an SSH key.
# It needs no input and no network, and writes only under out/.
#
#   wirebay update starter          makes it all
#   wirebay destroy starter --all   removes it again
version: 1
instances:
  # A root authority signs the site's certificate. An update renews either as it nears expiry.
  ca:
    type: tls.authority
    name: Root CA
    position: {x: 0, y: 170}
    args:
      commonName: Starter Root CA

  # `trust` carries the authority's certificate without its key.
  ca-file:
    type: tls.bundle
    name: Trust bundle
    position: {x: 380, y: 0}
    args:
      path: out/tls/ca.crt
    inputs:
      trust: [ca.trust]

  site:
    type: tls.certificate
    name: Site certificate
    position: {x: 380, y: 370}
    args:
      names: [example.test, localhost, 127.0.0.1]
    inputs:
      authority: ca.authority

  # Check them with: openssl verify -CAfile out/tls/ca.crt out/tls/site.crt
  site-files:
    type: tls.files
    name: Site files
    position: {x: 760, y: 370}
    args:
      path: out/tls/site
    inputs:
      certificate: site.certificate

  # A composite: each peer gets a key and a configuration. Add or remove one, and the others keep their keys.
  vpn:
    type: wireguard.network
    name: Team VPN
    position: {x: 760, y: 0}
    args:
      dir: out/vpn
      peers:
        gateway: {host: 1, endpoint: "vpn.example.test:51820"}
        laptop: {host: 2}
        phone: {host: 3}

  # Runs after what is wired to it, and again when any of that changes.
  report:
    type: command.run
    name: Report
    position: {x: 1140, y: 170}
    args:
      script: |
        echo "Ready since $(date '+%F %T')"
        ls -l out/tls/site.*
    inputs:
      after: [vpn.configs, site-files.file]

  # Random until you set your own: wirebay secret set starter password value
  password:
    type: random.password
    name: Admin password
    position: {x: 0, y: 700}

  # argsFrom wires an output into an arg. The content is secret, so the file gets mode 0600.
  password-file:
    type: fs.file
    name: Password file
    position: {x: 380, y: 700}
    args:
      path: out/admin-password.txt
    argsFrom:
      content: {instanceId: password, output: password}

  ssh:
    type: ssh.key
    name: Deploy key
    position: {x: 760, y: 700}
    args:
      comment: deploy@example.test

  ssh-files:
    type: ssh.files
    name: Deploy key files
    position: {x: 1140, y: 700}
    args:
      path: out/ssh/id_ed25519
    inputs:
      pair: ssh.pair
