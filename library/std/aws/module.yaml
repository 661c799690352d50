version: 1

entities:
  aws.access:
    title: AWS account
    description: A region, and how to sign in.
    color: "#f59e0b"
    schema:
      type: object
      required: [region]
      properties:
        region: {type: string}
        accessKeyId: &maybe {type: [string, "null"]}
        secretAccessKey: *maybe
        sessionToken: *maybe
        profile: *maybe
        role: *maybe
        externalId: *maybe
        accountId: *maybe
        endpoint: *maybe
      # With half a pair the provider would go on to the environment's keys, which may be another account's.
      if: {required: [accessKeyId], properties: {accessKeyId: {type: string}}}
      then: {required: [secretAccessKey], properties: {secretAccessKey: {type: string}}}
      else: {properties: {secretAccessKey: {type: "null"}, sessionToken: {type: "null"}}}
  aws.vpc:
    title: AWS network
    description: A VPC, its subnets and its security group.
    color: "#a78bfa"
    schema:
      type: object
      required: [id, cidr, publicSubnets, privateSubnets, securityGroup]
      properties:
        id: {type: string}
        cidr: {type: string}
        publicSubnets: &texts {type: array, items: {type: string}}
        privateSubnets: *texts
        securityGroup: {type: string}
  aws.balancer:
    title: AWS load balancer
    description: What listeners are added to.
    color: "#fb923c"
    schema:
      type: object
      required: [arn, name, type, dnsName, zoneId]
      properties:
        arn: {type: string}
        name: {type: string}
        type: {enum: [application, network]}
        dnsName: {type: string}
        zoneId: {type: string}
  aws.targets:
    title: AWS target group
    description: Where a listener sends its traffic.
    color: "#fdba74"
    schema: &named
      type: object
      required: [arn, name]
      properties:
        arn: {type: string}
        name: {type: string}
  aws.port:
    title: AWS listener
    description: A port on which a load balancer answers.
    color: "#fcd34d"
    schema:
      type: object
      required: [arn, port, protocol, url]
      properties:
        arn: {type: string}
        port: {type: integer}
        protocol: {type: string}
        url: {type: string}
  aws.principal:
    title: IAM role
    description: A role that can be assumed.
    color: "#f87171"
    schema: *named
  aws.storage:
    title: S3 bucket
    description: A bucket's name and ARN.
    color: "#84cc16"
    schema: *named
  aws.association:
    title: EKS pod identity
    description: A service account whose pods have a role.
    color: "#60a5fa"
    schema:
      type: object
      required: [id, arn, cluster, namespace, serviceAccount]
      properties:
        id: {type: string}
        arn: {type: string}
        cluster: {type: string}
        namespace: {type: string}
        serviceAccount: {type: string}

components:
  aws.account:
    title: AWS account
    description: A region and a way to sign in. With no keys and no profile, the environment's credentials are used.
    category: AWS
    icon: cloud
    args:
      region:
        type: string
        pattern: "^[a-z]{2,4}(-[a-z]+)+-[0-9]+$"
        patternMessage: a region such as eu-west-1
        title: Region
      profile:
        type: string
        minLength: 1
        optional: true
        title: Profile
        description: From AWS's shared configuration files. Keys come before it.
      role:
        type: string
        pattern: "^arn:[a-z-]+:iam::[0-9]{12}:role/.+$"
        patternMessage: a role's ARN, such as arn:aws:iam::123456789012:role/deploy
        optional: true
        title: Role to assume
      externalId:
        type: string
        minLength: 2
        optional: true
        title: External id
        description: If the role's trust policy asks for one.
      accountId:
        type: string
        pattern: "^[0-9]{12}$"
        patternMessage: twelve digits
        optional: true
        title: Account id
        description: Credentials of any other account are refused.
      endpoint:
        type: string
        pattern: "^https?://[^/ ]+/?$"
        patternMessage: a URL such as http://127.0.0.1:5000
        optional: true
        title: Endpoint
        description: An emulator that takes the place of AWS.
    secrets:
      # The id is a secret too, so that a new pair counts as a rotation and not as another account.
      accessKeyId: {optional: true, title: Access key id}
      secretAccessKey: {optional: true, title: Secret access key}
      sessionToken: {optional: true, title: Session token, description: For temporary keys.}
    outputs:
      account:
        entity: aws.access
        title: Account
        value:
          region: ${{ args.region }}
          accessKeyId: ${{ secrets.accessKeyId }}
          secretAccessKey: ${{ secrets.secretAccessKey }}
          sessionToken: ${{ secrets.sessionToken }}
          profile: ${{ args.profile }}
          role: ${{ args.role }}
          externalId: ${{ args.externalId }}
          accountId: ${{ args.accountId }}
          endpoint: ${{ args.endpoint }}
    show:
      Region: ${{ args.region }}
      Signs in with: >-
        ${{ secrets.accessKeyId != null ? "keys" : args.profile != null ? "profile " + args.profile : "the environment" }}

  aws.network:
    title: AWS network
    description: A VPC with a public and a private subnet in each zone, a way to the internet, and a security group.
    category: AWS
    icon: network
    args:
      name:
        type: string
        pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
        patternMessage: up to 100 letters, digits, dots, _ or -
        title: Name
        description: The VPC's Name tag, by which it is found. Unique in the region.
      cidr:
        type: string
        pattern: '^[0-9]{1,3}(\.[0-9]{1,3}){2}\.0/(1[6-9]|2[0-4])$'
        patternMessage: an IPv4 network from /16 to /24, such as 10.0.0.0/16
        default: 10.0.0.0/16
        title: Addresses
        description: Each subnet is a sixteenth of them.
      zones:
        type: array
        items: {enum: [a, b, c, d, e, f, g, h]}
        minItems: 1
        uniqueItems: true
        default: [a, b]
        title: Zones
        description: By their last letter. An application load balancer needs two.
      public:
        type: boolean
        default: true
        title: Public subnets
        description: With an internet gateway and a route to it.
      ingress:
        type: array
        default: []
        title: Open ports
        description: What the security group lets in, besides traffic from its own members.
        items:
          type: object
          required: [port]
          additionalProperties: false
          properties:
            port: &port {type: integer, minimum: 1, maximum: 65535, title: Port}
            toPort: {type: integer, minimum: 1, maximum: 65535, title: Last port, description: For a range.}
            protocol: {enum: [tcp, udp], default: tcp, title: Protocol}
            from:
              type: array
              items: {type: string}
              minItems: 1
              title: From
              description: IPv4 networks; 0.0.0.0/0 is everyone. By default, the VPC's own addresses.
      tags: &tags
        type: object
        additionalProperties: {type: string}
        default: {}
        title: Tags
        description: Any other tag is removed, except the ownership mark `wirebay`.
    inputs:
      account: &account {entity: aws.access, title: Account}
    providers: &providers
      aws:
        plugin: hashicorp/aws
        version: "~> 6.0"
        with:
          region: ${{ inputs.account.region }}
          access_key: ${{ inputs.account.?accessKeyId }}
          secret_key: ${{ inputs.account.?secretAccessKey }}
          token: ${{ inputs.account.?sessionToken }}
          profile: ${{ inputs.account.?profile }}
          assume_role: >-
            ${{ !inputs.account.?role.hasValue() ? null :
                [{"role_arn": inputs.account.role, "session_name": "wirebay", ?"external_id": inputs.account.?externalId}] }}
          allowed_account_ids: "${{ inputs.account.?accountId.hasValue() ? [inputs.account.accountId] : null }}"
          endpoints: >-
            ${{ !inputs.account.?endpoint.hasValue() ? null :
                [["ec2", "eks", "elbv2", "iam", "s3", "s3control", "sts"].transformMapEntry(i, service, {service: inputs.account.endpoint})] }}
          s3_use_path_style: &emulated "${{ inputs.account.?endpoint.hasValue() ? true : null }}"
          skip_credentials_validation: *emulated
          skip_metadata_api_check: *emulated
          skip_requesting_account_id: ${{ inputs.account.?endpoint.hasValue() && !inputs.account.?accountId.hasValue() }}
    # AWS deletes nothing that is still in use, so here a successor is made before the old object goes.
    resources:
      vpc:
        provider: aws
        type: aws_vpc
        replace: create-first
        with:
          cidr_block: ${{ args.cidr }}
          enable_dns_hostnames: true
          tags: &nameTags '${{ args.tags.merge({"Name": args.name}) }}'
        find:
          data: aws_vpcs
          with:
            tags: {Name: "${{ args.name }}"}
            filter: {name: cidr, values: ["${{ args.cidr }}"]}
          id: ${{ found.ids }}
      # A zone's letter fixes its subnets' addresses, so that adding or removing a zone moves no other.
      public:
        provider: aws
        type: aws_subnet
        if: ${{ args.public }}
        forEach: &zones ${{ args.zones }}
        replace: create-first
        with:
          vpc_id: ${{ resources.vpc.id }}
          availability_zone: ${{ inputs.account.region }}${{ each.key }}
          cidr_block: &publicCidr >-
            ${{ cel.bind(bits, int(args.cidr.split("/")[1]) + 4,
                cidrHost(args.cidr, math.bitShiftLeft("abcdefgh".indexOf(each.key), 32 - bits)) + "/" + string(bits)) }}
          map_public_ip_on_launch: true
          tags: '${{ args.tags.merge({"Name": args.name + "-public-" + each.key}) }}'
        find:
          data: aws_subnets
          with:
            filter:
              - &inVpc {name: vpc-id, values: ["${{ resources.vpc.id }}"]}
              - {name: cidr-block, values: [*publicCidr]}
          id: ${{ found.ids }}
      private:
        provider: aws
        type: aws_subnet
        forEach: *zones
        replace: create-first
        with:
          vpc_id: ${{ resources.vpc.id }}
          availability_zone: ${{ inputs.account.region }}${{ each.key }}
          cidr_block: &privateCidr >-
            ${{ cel.bind(bits, int(args.cidr.split("/")[1]) + 4,
                cidrHost(args.cidr, math.bitShiftLeft(8 + "abcdefgh".indexOf(each.key), 32 - bits)) + "/" + string(bits)) }}
          tags: '${{ args.tags.merge({"Name": args.name + "-private-" + each.key}) }}'
        find:
          data: aws_subnets
          with:
            filter: [*inVpc, {name: cidr-block, values: [*privateCidr]}]
          id: ${{ found.ids }}
      gateway:
        provider: aws
        type: aws_internet_gateway
        if: ${{ args.public }}
        with:
          vpc_id: ${{ resources.vpc.id }}
          tags: *nameTags
        # Not by its VPC: a create that is cut off can leave it unattached.
        find:
          data: aws_internet_gateway
          with:
            tags: {Name: "${{ args.name }}"}
          absent: no matching EC2 Internet Gateway found
      routes:
        provider: aws
        type: aws_route_table
        if: ${{ args.public }}
        replace: create-first
        with:
          vpc_id: ${{ resources.vpc.id }}
          tags: '${{ args.tags.merge({"Name": args.name + "-public"}) }}'
        find:
          data: aws_route_tables
          with:
            vpc_id: ${{ resources.vpc.id }}
            tags: {Name: "${{ args.name }}-public"}
          id: ${{ found.ids }}
      # A resource of its own, so that routes which others add to the table are left alone.
      internet:
        provider: aws
        type: aws_route
        if: ${{ args.public }}
        with:
          route_table_id: ${{ resources.routes.id }}
          destination_cidr_block: 0.0.0.0/0
          gateway_id: ${{ resources.gateway.id }}
        import: ${{ resources.routes.id }}_0.0.0.0/0
        mark: parent
      routed:
        provider: aws
        type: aws_route_table_association
        if: ${{ args.public }}
        forEach: *zones
        with:
          subnet_id: ${{ resources.public[each.key].id }}
          route_table_id: ${{ resources.routes.id }}
        import: ${{ resources.public[each.key].id }}/${{ resources.routes.id }}
        find:
          absent: [No association found between, InvalidRouteTableID.NotFound, couldn't find resource]
        mark: parent
      group:
        provider: aws
        type: aws_security_group
        replace: create-first
        with:
          name: network-${{ args.name }}
          description: Managed by Wirebay
          vpc_id: ${{ resources.vpc.id }}
          # AWS keeps one rule for each range of ports, so entries that share a range are joined.
          ingress: >-
            ${{ [{"protocol": "-1", "from_port": 0, "to_port": 0, "self": true}] + cel.bind(rules,
                  args.ingress.map(rule, {
                    "ports": {"protocol": rule.protocol, "from_port": rule.port, "to_port": rule.?toPort.orValue(rule.port)},
                    "from": rule.?from.orValue([args.cidr])}),
                  rules.map(rule, rule.ports).distinct().map(ports, ports.merge({
                    "cidr_blocks": rules.filter(rule, rule.ports == ports).map(rule, rule.from).flatten().distinct()}))) }}
          egress:
            - {protocol: "-1", from_port: 0, to_port: 0, cidr_blocks: [0.0.0.0/0]}
          tags: *nameTags
        # A description cannot be changed, and is no reason to replace a group that was adopted.
        ignoreChanges: [description]
        find:
          data: aws_security_groups
          with:
            filter: [*inVpc, {name: group-name, values: ["network-${{ args.name }}"]}]
          id: ${{ found.ids }}
    outputs:
      network:
        entity: aws.vpc
        title: Network
        value:
          id: ${{ resources.vpc.id }}
          cidr: ${{ args.cidr }}
          publicSubnets: "${{ args.public ? resources.public.values().map(subnet, subnet.id) : [] }}"
          privateSubnets: ${{ resources.private.values().map(subnet, subnet.id) }}
          securityGroup: ${{ resources.group.id }}
    show:
      VPC: ${{ resources.vpc.id }}
      Addresses: ${{ args.cidr }}
      Zones: ${{ args.zones.join(", ") }}

  aws.loadBalancer:
    title: AWS load balancer
    description: An application or network load balancer, in a network's subnets and its security group.
    category: AWS
    icon: split
    args:
      name: &shortName
        type: string
        pattern: "^[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?$"
        patternMessage: up to 32 letters, digits or -, with no - at either end
        title: Name
        description: It is found by this. Unique in the region.
      type: {enum: [application, network], default: application, title: Type}
      internal:
        type: boolean
        default: false
        title: Internal
        description: In the private subnets, with no public address.
      deletionProtection:
        type: boolean
        default: false
        title: Deletion protection
        description: AWS refuses to delete it.
      idleTimeout:
        type: integer
        minimum: 1
        maximum: 4000
        default: 60
        title: Idle timeout
        description: In seconds. For an application load balancer.
      http2: {type: boolean, default: true, title: HTTP/2, description: For an application load balancer.}
      dropInvalidHeaders:
        type: boolean
        default: false
        title: Drop invalid headers
        description: For an application load balancer.
      crossZone:
        type: boolean
        default: false
        title: Cross-zone balancing
        description: For a network load balancer. An application load balancer always does it.
      attributes:
        type: object
        default: {}
        title: More attributes
        description: Any others of the provider's `aws_lb`, such as `preserve_host_header` or `access_logs`.
      tags: *tags
    inputs:
      account: *account
      network: &network {entity: aws.vpc, title: Network}
    providers: *providers
    resources:
      balancer:
        provider: aws
        type: aws_lb
        with: >-
          ${{ args.attributes.merge({
                "name": args.name,
                "load_balancer_type": args.type,
                "internal": args.internal,
                "subnets": args.internal ? inputs.network.privateSubnets : inputs.network.publicSubnets,
                "security_groups": [inputs.network.securityGroup],
                "enable_deletion_protection": args.deletionProtection,
                "tags": args.tags
              }).merge(args.type == "network" ? {"enable_cross_zone_load_balancing": args.crossZone} : {
                "idle_timeout": args.idleTimeout,
                "enable_http2": args.http2,
                "drop_invalid_header_fields": args.dropInvalidHeaders
              }) }}
        # The provider would try to move it, which AWS cannot do between VPCs.
        replaceOn: ["${{ inputs.network.id }}"]
        find:
          data: aws_lb
          with: {name: "${{ args.name }}"}
          absent: &noSuchName [couldn't find resource, Search returned 0 results]
    outputs:
      balancer:
        entity: aws.balancer
        title: Load balancer
        value:
          arn: ${{ resources.balancer.arn }}
          name: ${{ args.name }}
          type: ${{ args.type }}
          dnsName: ${{ resources.balancer.dns_name }}
          zoneId: ${{ resources.balancer.zone_id }}
    show:
      Address: ${{ resources.balancer.dns_name }}

  aws.targetGroup:
    title: AWS target group
    description: A group of targets with a health check. Whatever runs the targets registers them.
    category: AWS
    icon: target
    args:
      name: *shortName
      port: *port
      protocol: {enum: &protocols [HTTP, HTTPS, TCP, TLS, UDP, TCP_UDP], default: HTTP, title: Protocol}
      targetType: {enum: [ip, instance], default: ip, title: Targets}
      healthPath:
        type: string
        pattern: "^/"
        patternMessage: a path that starts with /
        optional: true
        title: Health check path
        description: By default / for HTTP and HTTPS, while other protocols only open a TCP connection.
      healthInterval: {type: integer, minimum: 5, maximum: 300, default: 30, title: Seconds between checks}
      deregistrationDelay:
        type: integer
        minimum: 0
        maximum: 3600
        default: 300
        title: Seconds to drain a target
      tags: *tags
    inputs:
      account: *account
      network: *network
    providers: *providers
    resources:
      group:
        provider: aws
        type: aws_lb_target_group
        replace: create-first
        with:
          name: ${{ args.name }}
          vpc_id: ${{ inputs.network.id }}
          port: ${{ args.port }}
          protocol: ${{ args.protocol }}
          target_type: ${{ args.targetType }}
          deregistration_delay: ${{ args.deregistrationDelay }}
          health_check:
            protocol: '${{ args.protocol.startsWith("HTTP") ? args.protocol : args.healthPath != null ? "HTTP" : "TCP" }}'
            path: '${{ args.healthPath == null && args.protocol.startsWith("HTTP") ? "/" : args.healthPath }}'
            interval: ${{ args.healthInterval }}
            # AWS wants it shorter than the interval.
            timeout: ${{ math.least(5, args.healthInterval - 1) }}
          tags: ${{ args.tags }}
        find:
          data: aws_lb_target_group
          with: {name: "${{ args.name }}"}
          absent: *noSuchName
    outputs:
      targets:
        entity: aws.targets
        title: Target group
        value:
          arn: ${{ resources.group.arn }}
          name: ${{ args.name }}
    show:
      Name: ${{ args.name }}
      Traffic: ${{ args.protocol }} ${{ args.port }}

  aws.listener:
    title: AWS listener
    description: Opens a port of a load balancer. It forwards to the target group, or redirects, or else answers 404.
    category: AWS
    icon: ear
    args:
      port: {type: integer, minimum: 1, maximum: 65535, title: Port, description: It is found by this.}
      protocol: {enum: *protocols, default: HTTP, title: Protocol}
      certificate:
        type: string
        pattern: "^arn:"
        patternMessage: the ARN of a certificate in ACM or IAM
        optional: true
        title: Certificate
        description: Its ARN. HTTPS and TLS need one.
      tlsPolicy:
        type: string
        minLength: 1
        default: ELBSecurityPolicy-TLS13-1-2-2021-06
        title: TLS policy
        description: For HTTPS and TLS.
      redirectTo:
        type: integer
        minimum: 1
        maximum: 65535
        optional: true
        title: Redirect to HTTPS port
        description: Counts if no target group is wired.
      tags: *tags
    inputs:
      account: *account
      balancer: {entity: aws.balancer, title: Load balancer}
      targets: {entity: aws.targets, optional: true, title: Target group}
    providers: *providers
    resources:
      listener:
        provider: aws
        type: aws_lb_listener
        with:
          load_balancer_arn: ${{ inputs.balancer.arn }}
          port: ${{ args.port }}
          protocol: ${{ args.protocol }}
          certificate_arn: '${{ args.protocol in ["HTTPS", "TLS"] ? args.certificate : null }}'
          ssl_policy: '${{ args.protocol in ["HTTPS", "TLS"] ? args.tlsPolicy : null }}'
          default_action: >-
            ${{ inputs.targets != null ? {"type": "forward", "target_group_arn": inputs.targets.arn} :
                args.redirectTo != null ?
                  {"type": "redirect", "redirect": {"protocol": "HTTPS", "port": args.redirectTo, "status_code": "HTTP_301"}} :
                  {"type": "fixed-response", "fixed_response": {"content_type": "text/plain", "status_code": "404"}} }}
          tags: ${{ args.tags }}
        # The provider keeps a TLS policy that is no longer given, and AWS refuses one on a plain listener.
        replaceOn: ['${{ args.protocol in ["HTTPS", "TLS"] }}']
        find:
          data: aws_lb_listener
          with:
            load_balancer_arn: ${{ inputs.balancer.arn }}
            port: ${{ args.port }}
          absent: no matching ELBv2 Listener found
    outputs:
      listener:
        entity: aws.port
        title: Listener
        value:
          arn: ${{ resources.listener.arn }}
          port: ${{ args.port }}
          protocol: ${{ args.protocol }}
          url: &url ${{ args.protocol.lowerAscii().replace("_", "+") }}://${{ inputs.balancer.dnsName }}:${{ args.port }}
    show:
      Address: {value: *url, as: link}

  aws.role:
    title: IAM role
    description: A role, who may assume it, and what it may do.
    category: AWS
    icon: shield-user
    args:
      name:
        type: string
        pattern: &iamName "^[A-Za-z0-9+=,.@_-]{1,64}$"
        patternMessage: &iamWords up to 64 letters, digits or any of +=,.@_-
        title: Name
        description: It is found by this. Unique in the account.
      description: {type: string, maxLength: 1000, optional: true, title: Description}
      trust:
        type: object
        title: Trust
        description: Who may assume it.
        minProperties: 1
        additionalProperties: false
        properties:
          services:
            type: array
            items: {type: string}
            minItems: 1
            title: Services
            description: Such as ec2.amazonaws.com, or pods.eks.amazonaws.com for a pod identity.
          principals:
            type: array
            items: {type: string}
            minItems: 1
            title: Principals
            description: The ARNs of accounts, users or roles.
          statements:
            type: array
            items: {type: object}
            minItems: 1
            title: Statements
            description: More of the trust policy, as IAM writes them.
      managedPolicies:
        type: array
        items: {type: string, pattern: "^arn:[a-z-]+:iam::[a-z0-9]+:policy/.+$", patternMessage: a policy's ARN}
        uniqueItems: true
        default: []
        title: Managed policies
      policies:
        type: object
        propertyNames: {pattern: *iamName, patternMessage: *iamWords}
        additionalProperties: {type: array, items: {type: object}, minItems: 1}
        default: {}
        title: Inline policies
        description: By name, each a list of statements as IAM writes them.
      tags: *tags
    inputs:
      account: *account
      reads: {entity: aws.storage, multiple: true, optional: true, title: Reads, description: Buckets that it may read.}
      writes:
        entity: aws.storage
        multiple: true
        optional: true
        title: Writes
        description: Buckets in which it may also write and delete.
    providers: *providers
    resources:
      role:
        provider: aws
        type: aws_iam_role
        with:
          name: ${{ args.name }}
          description: ${{ args.description }}
          # EKS tags a pod's session, and cannot assume a role that does not let it.
          assume_role_policy: >-
            ${{ toJson({"Version": "2012-10-17", "Statement":
                  args.trust.?services.orValue([]).map(service, {
                    "Effect": "Allow",
                    "Principal": {"Service": service},
                    "Action": service == "pods.eks.amazonaws.com" ? ["sts:AssumeRole", "sts:TagSession"] : ["sts:AssumeRole"]})
                  + args.trust.?principals.orValue([]).map(arn, {"Effect": "Allow", "Principal": {"AWS": arn}, "Action": ["sts:AssumeRole"]})
                  + args.trust.?statements.orValue([])}) }}
          tags: ${{ args.tags }}
        import: ${{ args.name }}
      attached:
        provider: aws
        type: aws_iam_role_policy_attachment
        forEach: ${{ args.managedPolicies }}
        with:
          role: ${{ resources.role.id }}
          policy_arn: ${{ each.key }}
        import: ${{ resources.role.id }}/${{ each.key }}
        mark: parent
      inline:
        provider: aws
        type: aws_iam_role_policy
        forEach: ${{ args.policies }}
        with:
          role: ${{ resources.role.id }}
          name: ${{ each.key }}
          policy: '${{ toJson({"Version": "2012-10-17", "Statement": each.value}) }}'
        import: ${{ resources.role.id }}:${{ each.key }}
        mark: parent
      buckets:
        provider: aws
        type: aws_iam_role_policy
        if: ${{ size(inputs.reads) + size(inputs.writes) > 0 }}
        with:
          role: ${{ resources.role.id }}
          name: wirebay-buckets
          policy: >-
            ${{ toJson({"Version": "2012-10-17", "Statement": [{
                  "Effect": "Allow",
                  "Action": ["s3:GetObject", "s3:ListBucket"],
                  "Resource": (inputs.reads + inputs.writes).map(bucket, [bucket.arn, bucket.arn + "/*"]).flatten().distinct()
                }] + (size(inputs.writes) == 0 ? [] : [{
                  "Effect": "Allow",
                  "Action": ["s3:AbortMultipartUpload", "s3:DeleteObject", "s3:PutObject"],
                  "Resource": inputs.writes.map(bucket, bucket.arn + "/*")
                }])}) }}
        import: ${{ resources.role.id }}:wirebay-buckets
        mark: parent
    outputs:
      role:
        entity: aws.principal
        title: Role
        value:
          arn: ${{ resources.role.arn }}
          name: ${{ args.name }}
    show:
      ARN: ${{ resources.role.arn }}

  aws.bucket:
    title: S3 bucket
    description: A bucket that is closed to the public.
    category: AWS
    icon: archive
    args:
      name:
        type: string
        pattern: "^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$"
        patternMessage: 3 to 63 lower-case letters, digits, dots or -, with a letter or digit at each end
        title: Name
        description: It is found by this. Unique in all of AWS.
      versioning:
        type: boolean
        default: false
        title: Versioning
        description: Turning it off suspends it, and keeps the old versions.
      forceDestroy:
        type: boolean
        default: false
        title: Delete its objects with it
        description: Otherwise a bucket that is not empty cannot be destroyed.
      tags: *tags
    inputs:
      account: *account
    providers: *providers
    resources:
      bucket:
        provider: aws
        type: aws_s3_bucket
        with:
          bucket: ${{ args.name }}
          force_destroy: ${{ args.forceDestroy }}
          tags: ${{ args.tags }}
        # The provider reads a bucket as gone when it is refused. A listing tells the two apart.
        find:
          data: aws_s3_objects
          with: {bucket: "${{ args.name }}", max_keys: 1}
          id: ${{ found.bucket }}
          absent: NoSuchBucket
          confirm: true
      closed:
        provider: aws
        type: aws_s3_bucket_public_access_block
        with:
          bucket: ${{ resources.bucket.id }}
          block_public_acls: true
          block_public_policy: true
          ignore_public_acls: true
          restrict_public_buckets: true
          # A bucket that refuses to be deleted must not be left open.
          skip_destroy: true
        import: ${{ resources.bucket.id }}
        mark: parent
      versioning:
        provider: aws
        type: aws_s3_bucket_versioning
        if: ${{ args.versioning }}
        with:
          bucket: ${{ resources.bucket.id }}
          versioning_configuration: {status: Enabled}
        import: ${{ resources.bucket.id }}
        mark: parent
    outputs:
      bucket:
        entity: aws.storage
        title: Bucket
        value:
          arn: ${{ resources.bucket.arn }}
          name: ${{ args.name }}
    show:
      Name: ${{ args.name }}

  aws.podIdentity:
    title: EKS pod identity
    description: Gives the pods of a service account a role, which must trust pods.eks.amazonaws.com.
    category: AWS
    icon: id-card
    args:
      cluster:
        type: string
        pattern: "^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$"
        patternMessage: the name of an EKS cluster
        title: Cluster
      namespace:
        type: string
        pattern: "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"
        patternMessage: up to 63 lower-case letters, digits or -
        default: default
        title: Namespace
      serviceAccount:
        type: string
        pattern: "^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$"
        patternMessage: lower-case letters, digits, dots or -
        title: Service account
      tags: *tags
    inputs:
      account: *account
      role: {entity: aws.principal, title: Role}
    providers: *providers
    resources:
      association:
        provider: aws
        type: aws_eks_pod_identity_association
        with:
          cluster_name: ${{ args.cluster }}
          namespace: ${{ args.namespace }}
          service_account: ${{ args.serviceAccount }}
          role_arn: ${{ inputs.role.arn }}
          tags: ${{ args.tags }}
        # The provider has no data source for these, so this one is Wirebay's own.
        find:
          data: wirebay_eks_pod_identity_associations
          with:
            cluster_name: ${{ args.cluster }}
            namespace: ${{ args.namespace }}
            service_account: ${{ args.serviceAccount }}
          id: ${{ found.ids }}
    outputs:
      association:
        entity: aws.association
        title: Association
        value:
          id: ${{ resources.association.association_id }}
          arn: ${{ resources.association.association_arn }}
          cluster: ${{ args.cluster }}
          namespace: ${{ args.namespace }}
          serviceAccount: ${{ args.serviceAccount }}
    show:
      Service account: ${{ args.namespace }}/${{ args.serviceAccount }}
      Role: ${{ inputs.role.name }}
