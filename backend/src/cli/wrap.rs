//! The `wrap` command.

use std::path::{Path, PathBuf};

use clap::{Args, builder::NonEmptyStringValueParser};
use serde_json::json;
use wirebay_library::{Library, Value, Wrap, Wrapped};

use super::{
    Exit,
    output::{Output, line, warn},
};
use crate::{
    Error, ErrorCode, Settings,
    util::{
        files::{self, Mode},
        yaml::to_yaml,
    },
};

#[derive(Args)]
pub(super) struct WrapArgs {
    /// The folder of the program or the module: from here, or else from the workspace
    dir: PathBuf,
    /// The name of the new type; by default the Pulumi project's or the folder's
    #[arg(long)]
    name: Option<String>,
    /// Keep the state that an OpenTofu module has, and so take its resources over
    #[arg(long, conflicts_with = "stack")]
    keep_state: bool,
    /// Keep this stack of a Pulumi program, and so take its resources over
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    stack: Option<String>,
    /// Print the module, and write nothing
    #[arg(long, conflicts_with = "force")]
    print: bool,
    /// Replace the module's file if it is there already
    #[arg(long)]
    force: bool,
}

pub(super) fn wrap(settings: &Settings, args: &WrapArgs, out: &Output) -> Result<Exit, Error> {
    let invalid = |message: String| Error::new(ErrorCode::Invalid, message);
    if settings.team.git.is_some() && !args.print {
        let message = "the library is a git repository, which Wirebay does not write to; `--print` shows the module";
        return Err(invalid(message.to_owned()));
    }
    let Settings { workspace, module_folders, .. } = settings;
    let library = module_folders.first().ok_or_else(|| invalid("the library has no folder".to_owned()))?;
    let dir = Some(workspace.join(&args.dir)).filter(|dir| !args.dir.exists() && dir.exists());
    let mut ours = module_folders.clone();
    ours.extend([&settings.blueprints_folder, &settings.secret_path, &settings.state_path].map(PathBuf::clone));
    ours.extend(["wirebay.lock", ".env"].map(|name| workspace.join(name)));
    let variables: Vec<_> = settings.environment.variables.keys().map(|it| it.to_string_lossy().into_owned()).collect();
    let request = Wrap {
        variables: &variables,
        dir: dir.as_ref().unwrap_or(&args.dir),
        library,
        ours: &ours,
        name: args.name.as_deref(),
        keep_state: args.keep_state,
        stack: args.stack.as_deref(),
    };
    let wrapped = request.draft().map_err(invalid)?;
    let Wrapped { name, path, warnings, .. } = &wrapped;
    let (file, text) = (path.strip_prefix(workspace).unwrap_or(path).display().to_string(), to_yaml(&wrapped.module));

    let problems = Library::check_module(workspace, module_folders, path, &text);
    if !problems.is_empty() {
        let message =
            format!("{file} was not written, since it would have problems; `--name` gives the type another name");
        return Err(invalid(message).with_problems(problems));
    }
    if !args.print && !save(path, &text, args.force).map_err(|error| files::unavailable("write", path, error))? {
        return Err(invalid(format!(
            "{file} is there already; `--force` replaces it, and `--name` picks another name"
        )));
    }
    let document = json!({
        "type": name, "tool": wrapped.tool, "file": file, "written": !args.print, "module": text, "warnings": warnings,
    });
    out.result(&document, || if args.print { text.clone() } else { next_steps(&wrapped, &file) });
    warnings.iter().for_each(|warning| warn(warning));
    Ok(Exit::Done)
}

/// Returns false if the file exists with other content and `force` is not set.
fn save(path: &Path, text: &str, force: bool) -> std::io::Result<bool> {
    if force {
        return files::write_atomic(path, text.as_bytes(), Mode::Keep).map(|()| true);
    }
    files::create_atomic(path, text.as_bytes(), Mode::Keep)
}

fn next_steps(wrapped: &Wrapped, file: &str) -> String {
    let Wrapped { name, required_args, required_secrets, outputs, .. } = wrapped;
    let id = name.rsplit('.').next().unwrap_or(name);
    let mut instance = json!({"type": name});
    if !required_args.is_empty() {
        instance["args"] = Value::from(required_args.clone()).shown();
    }
    let snippet = to_yaml(&json!({"instances": {id: instance}}).into());
    let snippet: String = snippet.lines().map(|text| format!("  {}\n", line(text))).collect();
    let fill = if required_args.is_empty() { "" } else { ", and fill in its args" };
    let mut text = format!("Wrote {}.\n\nAdd it on the canvas or to a blueprint{fill}:\n{snippet}", line(file));
    if !required_secrets.is_empty() {
        text += "\nSet its secrets, or wire them with `secretsFrom`:\n";
        text.extend(required_secrets.iter().map(|secret| format!("  wirebay secret set PROJECT {id} {secret}\n")));
    }
    if let Some(first) = outputs.first() {
        let all = outputs.join(", ");
        text +=
            &format!("\nIts outputs are {all}. Another instance takes one with:\n  argsFrom: {{ARG: {id}.{first}}}\n");
    }
    text + "\nThen see what an update would do:\n  wirebay plan PROJECT\n"
}
