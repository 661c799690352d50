# A built-in unit feeds a Pulumi program, whose outputs feed an OpenTofu module. The password travels the whole way.
version: 1
instances:
  password:
    type: random.password
    position: {x: 0, y: 0}
  account:
    type: shop.account
    position: {x: 360, y: 0}
    args:
      user: shop
      grants: [read, write]
    inputs:
      password: password.password
  site:
    type: shop.site
    position: {x: 720, y: 0}
    args:
      title: My shop
    inputs:
      account: account.account
