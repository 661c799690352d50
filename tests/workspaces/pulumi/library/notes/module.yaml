version: 1

entities:
  notes.report:
    schema: {type: object}

components:
  notes.stack:
    args:
      folder: {type: string, default: out}
      notes: {type: object, default: {}}
      region: {type: string, optional: true}
      stack: {type: string, optional: true}
      backend: {type: string, optional: true}
    secrets:
      token: {}
    pulumi:
      dir: ../../code/notes
      stack: ${{ args.stack }}
      backend: ${{ args.backend }}
      config:
        folder: ${{ self.workspace }}/${{ args.folder }}
        notes: ${{ args.notes }}
        cloud:region: ${{ args.region }}
        login:
          port: 5432
          tokens:
            - ${{ secrets.token }}
    outputs:
      report:
        entity: notes.report
        value: ${{ program }}
