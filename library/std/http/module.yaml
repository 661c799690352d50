version: 1

entities:
  http.endpoint:
    title: Endpoint
    description: A URL that has answered.
    color: "#38bdf8"
    schema:
      type: object
      required: [url]
      properties:
        url: {type: string}

components:
  http.check:
    title: HTTP check
    description: Waits until a URL answers. A refresh asks once more.
    category: Commands and checks
    icon: activity
    args:
      url:
        type: string
        pattern: ^https?://
        patternMessage: a URL that starts with http:// or https://
        title: URL
      status:
        type: integer
        minimum: 200
        maximum: 599
        default: 200
        title: Expected status
      contains:
        type: string
        optional: true
        title: Expected text
        description: Text that the body must hold.
      timeout:
        type: string
        pattern: &time ^[1-9][0-9]*(ms|s|m|h)?$
        patternMessage: &timeWords a whole number with ms, s, m or h, such as 30s
        default: 60s
        title: Timeout
        description: How long to keep trying, such as 30s or 5m.
      interval:
        type: string
        pattern: *time
        patternMessage: *timeWords
        default: 1s
        title: Interval
        description: The pause between tries.
    inputs:
      trust:
        entity: tls.trust
        optional: true
        title: Trust
        description: The authority to trust, in place of the system's.
      after:
        entity: any
        multiple: true
        optional: true
        title: After
        description: The check runs after these, and again when one of their values changes.
    resources:
      check:
        type: http.check
        replaceOn: ${{ inputs.after }}
        with:
          url: ${{ args.url }}
          status: ${{ args.status }}
          contains: ${{ args.contains }}
          timeout: ${{ args.timeout }}
          interval: ${{ args.interval }}
          ca: '${{ inputs.trust == null ? null : inputs.trust.root }}'
    outputs:
      endpoint:
        entity: http.endpoint
        title: Endpoint
        value:
          url: ${{ resources.check.url }}
    show:
      URL: {value: "${{ resources.check.url }}", as: link}
      Status: ${{ resources.check.status }}
