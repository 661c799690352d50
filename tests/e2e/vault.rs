//! A workspace whose project `vault` has secrets, a required arg, a second entity and a log.

use crate::support::Workspace;

const MODULE: &str = r#"version: 1
entities:
  vault.login:
    title: Login
    schema: {type: object}
components:
  vault.account:
    title: Account
    args:
      port: {type: integer}
    secrets:
      password: {}
      pin: {generate: {length: 12}}
    resources:
      hello:
        type: command.local
        with:
          env:
            PASSWORD: ${{ secrets.password }}
          create: printf '\033[2J\033[32mhello\033[0m %s\n' "$PASSWORD" >&2
    outputs:
      login:
        entity: vault.login
        value:
          port: ${{ args.port }}
          password: ${{ secrets.password }}
          pin: ${{ secrets.pin }}
"#;

pub(crate) const PASSWORD: &str = "correct-horse-battery";

/// The lab, and the project `vault` with the instance `db`, which lacks its password.
pub(crate) fn workspace() -> Workspace {
    let lab = Workspace::lab();
    lab.write("library/vault/module.yaml", MODULE);
    lab.blueprint("vault", &["db: {type: vault.account, args: {port: 5432}}"]);
    lab
}
