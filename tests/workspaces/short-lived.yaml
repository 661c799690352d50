version: 1
components:
  my.authority:
    description: Due for renewal two seconds after it is made.
    resources:
      key:
        type: tls.key
      authority:
        type: tls.authority
        with:
          key: ${{ resources.key.privateKey }}
          commonName: Short-lived
          validity: 1h
          renewBefore: 3598s
      file:
        type: fs.file
        with:
          path: ca.crt
          content: ${{ resources.authority.certificate }}
