version: 1

entities:
  shop.account:
    title: Account
    color: "#8a3391"
    schema:
      type: object
      required: [id, url]
      properties:
        id: {type: string}
        url: {type: string}
  shop.site:
    title: Site
    color: "#d9b310"
    schema: {type: object}

components:
  shop.account:
    title: Account
    description: A database account, made by a Pulumi program.
    category: Shop
    args:
      user: {type: string}
      grants: {type: array, items: {type: string}, default: [read]}
    inputs:
      password: {entity: random.secret}
    pulumi:
      dir: ../../code/accounts
      config:
        folder: ${{ self.workspace }}/out
        user: ${{ args.user }}
        grants: ${{ args.grants }}
        password: ${{ inputs.password }}
    outputs:
      account:
        entity: shop.account
        value:
          id: ${{ program.id }}
          url: ${{ program.url }}
    show:
      Id: ${{ program.id }}

  shop.site:
    title: Site
    description: A site's settings, written by an OpenTofu module.
    category: Shop
    args:
      title: {type: string}
    inputs:
      account: {entity: shop.account}
    tofu:
      dir: ../../code/site
      vars:
        folder: ${{ self.workspace }}/out
        title: ${{ args.title }}
        account_id: ${{ inputs.account.id }}
        database_url: ${{ inputs.account.url }}
    outputs:
      site:
        entity: shop.site
        value:
          name: ${{ program.name }}
          environment: ${{ program.environment }}
    show:
      Name: ${{ program.name }}
