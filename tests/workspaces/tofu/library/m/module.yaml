version: 1

entities:
  m.any:
    schema: {}

components:
  m.site:
    args:
      text: {type: string, default: hello}
      layout: {type: object, default: {}}
      state: {type: string, optional: true}
      workspace: {type: string, optional: true}
    secrets:
      token: {optional: true}
    tofu:
      dir: site
      state: ${{ args.state }}
      workspace: ${{ args.workspace }}
      vars:
        name: ${{ self.key }}
        text: ${{ args.text }}
        layout: ${{ args.layout }}
        token: ${{ secrets.token }}
    outputs:
      all:
        entity: m.any
        value: ${{ program }}

  m.slow:
    tofu:
      dir: slow

  m.bare:
    description: Each test writes the module that it needs.
    args:
      vars: {type: object, default: {}}
      backend: {type: object, default: {}}
    secrets:
      password: {optional: true}
    tofu:
      dir: bare
      vars: ${{ args.vars }}
      backend:
        address: "${{ has(args.backend.url) ? args.backend.url : null }}"
        lock_address: "${{ has(args.backend.url) ? args.backend.url : null }}"
        unlock_address: "${{ has(args.backend.url) ? args.backend.url : null }}"
        username: "${{ has(args.backend.url) ? 'user' : null }}"
        password: ${{ secrets.password }}
