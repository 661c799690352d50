version: 1

entities:
  random.secret:
    title: Password
    description: A secret text.
    color: "#f472b6"
    schema: {type: string}
  random.text:
    title: Id
    description: A random id in hexadecimal.
    color: "#a3a3f5"
    schema: {type: string}

components:
  random.password:
    title: Password
    description: A password of letters and digits, made once and kept, or one that you set.
    category: Keys and passwords
    icon: rectangle-ellipsis
    args:
      length:
        type: integer
        minimum: 8
        maximum: 4096
        default: 32
        title: Length
        description: A change makes a new password.
    secrets:
      value:
        optional: true
        title: Your own password
        description: While this is set, it takes the place of the random one.
    resources:
      password:
        type: random.password
        with:
          length: ${{ args.length }}
    outputs:
      password:
        entity: random.secret
        title: Password
        value: '${{ secrets.value == null ? resources.password.value : secrets.value }}'

  random.id:
    title: Random id
    description: An id that is made once and kept, for names that must be unique.
    category: Keys and passwords
    icon: dices
    args:
      bytes:
        type: integer
        minimum: 1
        maximum: 4096
        default: 8
        title: Bytes
        description: Each gives two hexadecimal digits. A change makes a new id.
    resources:
      id:
        type: random.id
        with:
          bytes: ${{ args.bytes }}
    outputs:
      id:
        entity: random.text
        title: Id
        value: ${{ resources.id.hex }}
    show:
      Id: ${{ resources.id.hex }}
