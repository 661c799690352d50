version: 1
components:
  my.db:
    description: A file that is named after its project, and holds a generated secret and one that is set.
    args:
      size: {type: integer, default: 1}
    secrets:
      password: {generate: {length: 16}}
      licence: {optional: true}
    resources:
      file:
        type: fs.file
        with:
          path: out/${{ self.project }}-${{ self.key }}
          content: ${{ args.size }} ${{ secrets.password }} ${{ toJson(secrets.licence) }}
    outputs:
      token:
        entity: lab.token
        value: ${{ secrets.password }}

  my.hashed:
    description: A file that is named after a digest of its mark.
    resources:
      file:
        type: fs.file
        with:
          path: out/${{ sha256(self.mark) }}
          content: hashed

  my.named:
    description: Hands the project's name to a child.
    instances:
      step:
        type: lab.step
        args:
          text: ${{ self.project }}
