version: 1

entities:
  postgres.admin:
    title: PostgreSQL server
    description: A server's address, with a role that may make roles and databases.
    color: "#336791"
    schema:
      type: object
      required: [host, port, database, user, password, sslMode]
      properties:
        host: {type: string}
        port: {type: integer}
        database: {type: string}
        user: {type: string}
        password: {type: string}
        sslMode: {type: string}
        rootCertificate: {type: [string, "null"]}
  postgres.access:
    title: PostgreSQL database
    description: What an application needs to sign in to its database.
    color: "#5fa8dc"
    schema:
      type: object
      required: [host, port, database, user, password, sslMode, url]
      properties:
        host: {type: string}
        port: {type: integer}
        database: {type: string}
        user: {type: string}
        password: {type: string}
        sslMode: {type: string}
        url: {type: string}

components:
  postgres.server:
    title: PostgreSQL server
    description: How to reach a server that is already there. It makes nothing.
    category: PostgreSQL
    icon: server
    args:
      host:
        type: string
        pattern: ^([A-Za-z0-9_][A-Za-z0-9_.-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$
        patternMessage: a host name or an IP address, with no port and no brackets
        title: Host
      port: {type: integer, minimum: 1, maximum: 65535, default: 5432, title: Port}
      user:
        type: string
        minLength: 1
        default: postgres
        title: Admin role
        description: A superuser, or a role with CREATEROLE and CREATEDB.
      database:
        type: string
        minLength: 1
        default: postgres
        title: Admin database
        description: The database that the admin signs in to.
      sslMode:
        type: string
        enum: [verify-full, verify-ca, require, disable]
        default: verify-full
        title: TLS
      rootCertificate:
        type: string
        minLength: 1
        optional: true
        title: Root certificate file
        description: The path of the authority to trust, in place of the system's.
    secrets:
      password: {title: Admin password}
    outputs:
      server:
        entity: postgres.admin
        title: Server
        value:
          host: ${{ args.host }}
          port: ${{ args.port }}
          database: ${{ args.database }}
          user: ${{ args.user }}
          password: ${{ secrets.password }}
          sslMode: ${{ args.sslMode }}
          rootCertificate: ${{ args.rootCertificate }}
    show:
      Host: ${{ args.host }}
      Port: ${{ args.port }}
      Admin: ${{ args.user }}

  postgres.database:
    title: PostgreSQL database
    description: A database, and the role that owns it, with a generated password.
    category: PostgreSQL
    icon: database
    args:
      name:
        type: string
        # The server cuts a longer name short, and it could then not be found again.
        pattern: &name ^([ -~]{1,63}|[^\x00-\x1f]{1,15}|[ -\u07ff]{1,31}|[ -\ud7ff]{1,21})$
        patternMessage: &nameWords 1 to 63 ASCII characters, or as many others as surely fit in 63 bytes
        title: Name
        description: A change renames the database, and keeps its data.
      user:
        type: string
        pattern: *name
        patternMessage: *nameWords
        optional: true
        title: Role
        description: The role that owns the database. Without one, it has the database's name.
      connectionLimit:
        type: integer
        minimum: -1
        default: -1
        title: Connection limit
        description: How many connections the role may have at once. -1 is no limit.
      retain:
        type: boolean
        default: false
        title: Keep on destroy
        description: A destroy then leaves the database and its role standing.
    secrets:
      password:
        generate: {length: 32}
        title: Password
        description: The role's. It is generated, unless you set one.
    inputs:
      server: {entity: postgres.admin, title: Server}
    providers:
      postgres:
        plugin: cyrilgdn/postgresql
        version: ~> 1.26
        locatedBy: [host, port]
        # What is left out here, the provider would take from a PG variable.
        with:
          host: '${{ inputs.server.host.contains(":") ? "[" + inputs.server.host + "]" : inputs.server.host }}'
          port: ${{ inputs.server.port }}
          database: ${{ inputs.server.database }}
          username: ${{ inputs.server.user }}
          password: ${{ inputs.server.password }}
          sslmode: ${{ inputs.server.sslMode }}
          sslrootcert: ${{ inputs.server.?rootCertificate }}
          connect_timeout: 15
          # The admin of a managed server is none, and being one would only let it read password hashes.
          superuser: false
    resources:
      role:
        provider: postgres
        type: postgresql_role
        import: &user '${{ args.user == null ? args.name : args.user }}'
        retain: ${{ args.retain }}
        with:
          name: *user
          login: true
          password: ${{ secrets.password }}
          connection_limit: ${{ args.connectionLimit }}
      database:
        provider: postgres
        type: postgresql_database
        import: ${{ args.name }}
        retain: ${{ args.retain }}
        with:
          name: ${{ args.name }}
          owner: ${{ resources.role.name }}
    outputs:
      database:
        entity: postgres.access
        title: Database
        value:
          host: ${{ inputs.server.host }}
          port: ${{ inputs.server.port }}
          database: ${{ resources.database.name }}
          user: ${{ resources.role.name }}
          password: ${{ secrets.password }}
          sslMode: ${{ inputs.server.sslMode }}
          url: >-
            ${{ "postgresql://%s:%s@%s:%d/%s?sslmode=%s".format([
              urlEncode(resources.role.name),
              urlEncode(secrets.password),
              inputs.server.host.contains(":") ? "[" + inputs.server.host + "]" : inputs.server.host,
              inputs.server.port,
              urlEncode(resources.database.name),
              inputs.server.sslMode
            ]) }}
    show:
      Database: ${{ resources.database.name }}
      Role: ${{ resources.role.name }}
      Host: ${{ inputs.server.host }}
    health:
      if: ${{ args.connectionLimit != 0 }}
      postgres:
        host: ${{ inputs.server.host }}
        port: ${{ inputs.server.port }}
        database: ${{ resources.database.name }}
        user: ${{ resources.role.name }}
        # A new secret is not the role's password until the next update.
        password: ${{ resources.role.password }}
        sslMode: ${{ inputs.server.sslMode }}
        rootCertificate: ${{ inputs.server.?rootCertificate }}
      every: 1m
      wait: false
    actions:
      dump:
        title: Dump
        description: Writes the database to a file on the unit's runner, which needs pg_dump.
        args:
          file:
            type: string
            minLength: 1
            optional: true
            title: File
            description: It must not exist yet. Without one, the dump goes into dumps/, named after the instance and the time.
          format:
            type: string
            enum: [custom, plain]
            default: custom
            title: Format
            description: pg_restore reads a custom dump, and psql a plain one.
        env:
          PGHOST: ${{ inputs.server.host }}
          PGPORT: ${{ inputs.server.port }}
          PGDATABASE: ${{ resources.database.name }}
          PGUSER: ${{ resources.role.name }}
          PGPASSWORD: ${{ secrets.password }}
          PGSSLMODE: ${{ inputs.server.sslMode }}
          PGSSLROOTCERT: ${{ inputs.server.?rootCertificate }}
          PGCONNECT_TIMEOUT: 15
          DUMP_FILE: '${{ params.file == null ? "" : params.file }}'
          DUMP_FORMAT: ${{ params.format }}
          DUMP_NAME: ${{ self.project }}-${{ self.key }}
        timeout: 12h
        script: |
          set -eu
          umask 077
          # Either would lead to another server.
          unset PGSERVICE PGHOSTADDR
          [ "$PGSSLMODE" != verify-full ] || export PGSSLROOTCERT="${PGSSLROOTCERT:-system}"
          command -v pg_dump >/dev/null || { echo "pg_dump is not on the runner's PATH" >&2; exit 1; }
          file=$DUMP_FILE
          if [ -z "$file" ]; then
            [ -d dumps ] || { mkdir -p dumps; echo '*' >dumps/.gitignore; }
            if [ "$DUMP_FORMAT" = plain ]; then ending=sql; else ending=dump; fi
            file=dumps/$DUMP_NAME-$(date -u +%Y%m%d-%H%M%S).$ending
          fi
          case $file in /*) ;; *) file=$PWD/$file ;; esac
          [ ! -e "$file" ] || { echo "$file exists already" >&2; exit 1; }
          mkdir -p "${file%/*}/"
          # Only a whole dump gets the name.
          part=$file.$$.part
          trap 'rm -f "$part"' EXIT
          case $DUMP_FORMAT in
            plain) pg_dump --no-password --format=plain >"$part" ;;
            *) pg_dump --no-password --format=custom >"$part" ;;
          esac
          mv "$part" "$file"
          echo "wrote $file"
