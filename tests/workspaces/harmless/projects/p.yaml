version: 1
instances:
  a: {type: harmless.id}
  b: {type: harmless.id, inputs: {after: a.id}}
