version: 1

entities:
  fs.path:
    title: Path
    description: A file or a folder on the machine that runs Wirebay.
    color: "#94a3b8"
    schema:
      type: object
      required: [path]
      properties:
        path: {type: string}
  fs.folder:
    title: Folder
    description: A folder that files can be written into.
    color: "#d6a35c"
    extends: [fs.path]
    schema:
      type: object
      required: [path]
      properties:
        path: {type: string}

components:
  fs.file:
    title: File
    description: A text file. With argsFrom, its content can come from any output.
    category: Files
    icon: file-text
    args:
      path: &path
        type: string
        minLength: 1
        title: Path
        description: From the wired folder, or else from the workspace.
      content:
        type: string
        format: multiline
        default: ""
        title: Content
      mode:
        type: string
        pattern: ^[0-7]?[0-7]{3}$
        patternMessage: three or four octal digits, such as 0644 or 0755
        optional: true
        title: Mode
        description: In octal. Without one, 0600 if the content is secret and 0644 if not.
    inputs:
      folder: &folder {entity: fs.folder, optional: true, title: Folder}
    resources:
      file:
        type: fs.file
        with:
          path: &full '${{ inputs.folder == null ? "" : inputs.folder.path + "/" }}${{ args.path }}'
          content: ${{ args.content }}
          mode: ${{ args.mode }}
    outputs:
      file:
        entity: fs.path
        title: File
        value:
          path: ${{ resources.file.path }}
          sha256: ${{ resources.file.sha256 }}
    show:
      Path: ${{ resources.file.path }}

  fs.directory:
    title: Folder
    description: A folder with a mode of your choice. It is deleted only when it is empty.
    category: Files
    icon: folder
    args:
      path: *path
      mode:
        type: string
        pattern: ^[0-7]?[0-7]{3}$
        patternMessage: three or four octal digits, such as 0644 or 0755
        default: "0755"
        title: Mode
        description: In octal.
    inputs:
      folder: *folder
    resources:
      directory:
        type: fs.directory
        with:
          path: *full
          mode: ${{ args.mode }}
    outputs:
      folder:
        entity: fs.folder
        title: Folder
        value:
          path: ${{ resources.directory.path }}
    show:
      Path: ${{ resources.directory.path }}
