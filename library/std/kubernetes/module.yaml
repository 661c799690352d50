version: 1

entities:
  kubernetes.access:
    title: Kubernetes cluster
    description: A cluster's API server and how to sign in to it, or a context of a kubeconfig file.
    color: "#326ce5"
    schema:
      type: object
      # With neither, the provider would choose a server itself.
      anyOf:
        - {required: [host], properties: {host: {type: string, minLength: 1}}}
        - {required: [kubeconfig, context], properties: {context: {type: string, minLength: 1}}}
      properties:
        host: {type: string}
        ca: {type: [string, "null"]}
        token: {type: [string, "null"]}
        clientCertificate: {type: [string, "null"]}
        clientKey: {type: [string, "null"]}
        kubeconfig: {type: string, minLength: 1}
        context: {type: string}
  kubernetes.objects:
    title: Kubernetes objects
    description: Objects that are in a cluster.
    color: "#7aa7f7"
    schema:
      type: object
      required: [keys, definitions]
      properties:
        keys: {type: array, items: {type: string}}
        definitions: {type: string}
  kubernetes.reference:
    title: Kubernetes secret
    description: Where a secret is, without its values.
    color: "#a5b4fc"
    schema:
      type: object
      required: [name, namespace]
      properties:
        name: {type: string}
        namespace: {type: string}

components:
  kubernetes.cluster:
    title: Kubernetes cluster
    description: How to reach a cluster that is already there, with a token or a client certificate. It makes nothing.
    category: Kubernetes
    icon: ship-wheel
    args:
      host:
        type: string
        pattern: ^https://[^\s/]\S*$
        patternMessage: a URL that starts with https://
        title: API server
      ca:
        type: string
        format: multiline
        pattern: &pem "-----BEGIN CERTIFICATE-----"
        patternMessage: &pemWords a certificate in PEM, and neither its path nor its base64
        optional: true
        title: Authority's certificate
        description: The authority to trust, in place of the system's.
      clientCertificate:
        type: string
        format: multiline
        pattern: *pem
        patternMessage: *pemWords
        optional: true
        title: Client certificate
    secrets:
      token: {optional: true, title: Token}
      clientKey: {optional: true, title: Client key, description: "The client certificate's, in PEM."}
    outputs:
      cluster:
        entity: kubernetes.access
        title: Cluster
        value:
          host: ${{ args.host }}
          ca: ${{ args.ca }}
          token: ${{ secrets.token }}
          clientCertificate: ${{ args.clientCertificate }}
          clientKey: ${{ secrets.clientKey }}
    show:
      API server: ${{ args.host }}

  kubernetes.context:
    title: Kubeconfig context
    description: Reaches a cluster through a context of a kubeconfig file. It makes nothing.
    category: Kubernetes
    icon: file-cog
    args:
      context:
        type: string
        minLength: 1
        title: Context
        description: The file's current context is never used, since other tools change it.
      kubeconfig:
        type: string
        minLength: 1
        default: ~/.kube/config
        title: Kubeconfig file
        description: A relative path starts at the workspace.
    outputs:
      cluster:
        entity: kubernetes.access
        title: Cluster
        value:
          kubeconfig: ${{ args.kubeconfig }}
          context: ${{ args.context }}
    show:
      Context: ${{ args.context }}

  kubernetes.manifests:
    title: Kubernetes manifests
    description: Applies objects, given as YAML or as data. Namespaces and custom resource definitions come first.
    category: Kubernetes
    icon: boxes
    args:
      yaml:
        type: string
        format: multiline
        default: ""
        title: YAML
        description: Any number of documents, with --- between them.
      objects:
        type: array
        default: []
        title: Objects
        description: More objects, as data. A wire can fill any place in them.
        items:
          type: object
          required: [apiVersion, kind, metadata]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              required: [name]
              properties:
                name: {type: string}
                namespace: {type: string}
                labels: &texts {type: object, additionalProperties: {type: string}}
                annotations: *texts
      namespace: &namespace
        type: string
        pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
        patternMessage: 1 to 63 lower-case letters, digits and inner hyphens
        default: default
        title: Namespace
        description: For the objects that need one and name none.
      clusterKinds:
        type: array
        items: {type: string}
        default: []
        title: Kinds with no namespace
        description: Custom kinds such as ClusterIssuer, if their definition is not among these objects.
    inputs:
      cluster: {entity: kubernetes.access, title: Cluster}
      after:
        entity: any
        multiple: true
        optional: true
        title: After
        description: What must come first. Custom resources are planned once these are known.
    providers:
      cluster: &provider
        plugin: hashicorp/kubernetes
        version: ~> 3.1
        # What is null here, the provider would take from a KUBE_ variable, which could lead to another cluster.
        with: &settings
          host: ${{ inputs.cluster.?host.orValue("") }}
          cluster_ca_certificate: ${{ inputs.cluster.?ca.orValue("") }}
          token: ${{ inputs.cluster.?token.orValue("") }}
          client_certificate: ${{ inputs.cluster.?clientCertificate.orValue("") }}
          client_key: ${{ inputs.cluster.?clientKey.orValue("") }}
          config_path: ${{ inputs.cluster.?kubeconfig.orValue("") }}
          config_context: ${{ inputs.cluster.?context.orValue("") }}
          config_context_cluster: ""
          config_context_auth_info: ""
          username: ""
          password: ""
          proxy_url: ""
          tls_server_name: ""
          insecure: false
      # A plugin's process learns the cluster's kinds once. This setting means nothing to a manifest, but it defers custom
      # resources until their definitions stand, and then gives them a process that has not seen the old ones.
      extended:
        <<: *provider
        with:
          <<: *settings
          ignore_annotations:
            - &definitions >-
              ${{ sha256(toJson([
                inputs.after,
                resources.defined.?major,
                resources.base.values().filter(r, r.manifest.kind != "Namespace").map(r, r.manifest.spec)
              ])) }}
    resources:
      base: &object
        provider: cluster
        type: kubernetes_manifest
        # An error names the variable, as in "`document` has no field `kind`".
        forEach: >-
          ${{ cel.bind(documents, (fromYamlAll(args.yaml) + args.objects)
            .map(document, document.kind.endsWith("List") && has(document.items) ? document.items : [document]).flatten(),
          cel.bind(clusterKinds, file("cluster-kinds.txt").trim().split("\n") + args.clusterKinds + documents
            .filter(document, document.kind == "CustomResourceDefinition" && document.spec.scope == "Cluster")
            .map(document, document.spec.names.kind),
          documents.transformMapEntry(i, document,
            cel.bind(place,
              document.kind in clusterKinds ? {} : {"namespace": document.metadata.?namespace.orValue(args.namespace)},
              {([document.kind] + place.values() + [document.metadata.name]).join("/"):
                document.transformMap(k, v, k != "status", v).merge({"metadata": document.metadata.transformMap(k, v, !(k in [
                  "namespace", "creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"
                ]), v).merge(place)})}
            )
          ))) }}
        # The provider cannot plan a manifest with an unknown in it. `toJson` is unknown then too, which defers it.
        if: ${{ each.value.kind in ["Namespace", "CustomResourceDefinition"] && toJson(each.value) != "" }}
        import: >-
          ${{ "apiVersion=%s,kind=%s,namespace=%s,name=%s".format([
            each.value.apiVersion, each.value.kind, each.value.metadata.?namespace.orValue("default"), each.value.metadata.name
          ]) }}
        find:
          absent: ['" not found', no matches for kind]
        mark: {write: manifest.metadata.annotations, read: object.metadata.annotations}
        with:
          # The server gives `stringData` back as `data`. Sent that way, it stays secret and its drift is seen.
          manifest: >-
            ${{ each.value.kind != "Secret" || each.value.apiVersion != "v1" ? each.value : cel.bind(data,
              each.value.?data.orValue({}).merge(each.value.?stringData.orValue({}).transformMap(k, v, base64(string(v)))),
              each.value.transformMap(k, v, !(k in ["data", "stringData"]), v).merge(size(data) == 0 ? {} : {"data": secret(data)})
            ) }}
          # Without force, a field that someone has edited by hand could not be put right.
          field_manager: {name: wirebay, force_conflicts: true}
          wait: >-
            ${{ each.value.kind == "CustomResourceDefinition" ? [{"condition": [{"type": "Established", "status": "True"}]}] : [] }}
      # Read only for when it is known: after the definitions have been written.
      defined:
        provider: cluster
        data: kubernetes_server_version
        if: ${{ resources.base.exists(key, key.startsWith("CustomResourceDefinition/")) }}
      builtIn:
        <<: *object
        dependsOn: [base]
        if: >-
          ${{ !(each.value.kind in ["Namespace", "CustomResourceDefinition"])
            && each.value.apiVersion.split("/")[0] in file("groups.txt").trim().split("\n") && toJson(each.value) != "" }}
      custom:
        <<: *object
        provider: extended
        dependsOn: [builtIn]
        if: ${{ !(each.value.apiVersion.split("/")[0] in file("groups.txt").trim().split("\n")) && toJson(each.value) != "" }}
    outputs:
      objects:
        entity: kubernetes.objects
        title: Objects
        value:
          keys: ${{ resources.base.keys() + resources.builtIn.keys() + resources.custom.keys() }}
          definitions: *definitions
    show:
      Objects: ${{ size(resources.base) + size(resources.builtIn) + size(resources.custom) }}

  kubernetes.secret:
    title: Kubernetes secret
    description: A secret whose values come from other units.
    category: Kubernetes
    icon: lock-keyhole
    args:
      name:
        type: string
        pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
        patternMessage: 1 to 253 lower-case letters, digits, and inner hyphens and dots
        title: Name
      namespace:
        <<: *namespace
        description: It must exist.
      data:
        type: object
        propertyNames:
          pattern: ^[A-Za-z0-9._-]{1,253}$
          patternMessage: letters, digits, hyphens, underscores and dots
        additionalProperties: {type: [string, number, boolean]}
        default: {}
        title: Data
        description: Values by key. Wire the secret ones in, since what is typed here is saved in the blueprint.
      type:
        type: string
        minLength: 1
        optional: true
        title: Type
        description: Without one it is Opaque, or kubernetes.io/tls if a certificate is wired. A change replaces the secret.
      labels:
        <<: *texts
        default: {}
        title: Labels
    inputs:
      cluster: {entity: kubernetes.access, title: Cluster}
      from:
        entity: any
        multiple: true
        optional: true
        title: Values
        description: Each field of these becomes a key. One that has no fields, such as a password, gets the key "value".
      certificate:
        entity: tls.identity
        optional: true
        title: Certificate
        description: Gives the keys tls.crt, tls.key and ca.crt.
      after: {entity: kubernetes.objects, multiple: true, optional: true, title: After, description: What makes its namespace.}
    providers:
      cluster: *provider
    resources:
      secret:
        provider: cluster
        type: kubernetes_secret_v1
        import: ${{ args.namespace }}/${{ args.name }}
        mark: metadata[0].annotations
        with:
          metadata:
            name: ${{ args.name }}
            namespace: ${{ args.namespace }}
            labels: ${{ args.labels }}
          type: '${{ args.type != null ? args.type : inputs.certificate != null ? "kubernetes.io/tls" : "Opaque" }}'
          data: >-
            ${{ inputs.from.map(given, type(given) == map ? given : {"value": given})
              .transformMapEntry(i, fields, fields)
              .merge(inputs.certificate == null ? {} : {
                "tls.crt": inputs.certificate.chain, "tls.key": inputs.certificate.key, "ca.crt": inputs.certificate.root
              })
              .merge(args.data)
              .transformMap(key, v, v != null, type(v) == string ? v : toJson(v)) }}
    outputs:
      secret:
        entity: kubernetes.reference
        title: Secret
        value:
          name: ${{ args.name }}
          namespace: ${{ args.namespace }}
    show:
      Name: ${{ args.namespace }}/${{ args.name }}
