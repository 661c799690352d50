//! Wirebay inside another program, with a project backend of its own: the blueprint is a string in this file.
//!
//! It updates the project in the folder given as its argument, and prints each status as a watcher sees it.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use wirebay::{
    Error, ErrorCode, OperatorManager, Services, Settings,
    backends::project::{InstanceEdit, ProjectBackend},
    library::{Blueprint, Digest},
    wire::{Event, Frame, OperationRequest, OperationStatus, OperationType},
};

const PROJECT: &str = "hello";
const BLUEPRINT: &str = "
version: 1
instances:
  password:
    type: random.password
  file:
    type: fs.file
    args: {path: password.txt}
    argsFrom:
      content: password.password
";

/// One project, which cannot be edited.
struct BuiltIn(Arc<Blueprint>);

fn read_only() -> Error {
    Error::new(ErrorCode::Invalid, "this project is built into the program")
}

#[async_trait]
impl ProjectBackend for BuiltIn {
    async fn list(&self) -> Result<Vec<String>, Error> {
        Ok(vec![PROJECT.to_owned()])
    }

    async fn create(&self, _project: &str) -> Result<bool, Error> {
        Err(read_only())
    }

    async fn remove(&self, _project: &str) -> Result<(), Error> {
        Err(read_only())
    }

    async fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error> {
        match project {
            PROJECT => Ok(self.0.clone()),
            _ => Err(Error::new(ErrorCode::NotFound, format!("there is no project `{project}`"))),
        }
    }

    async fn edit(&self, _project: &str, _revision: &Digest, _edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
        Err(read_only())
    }

    fn watch(&self, _project: &str) -> BoxStream<'static, ()> {
        futures::stream::pending().boxed()
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = PathBuf::from(std::env::args_os().nth(1).ok_or("name a folder to work in")?);
    let blueprint = Blueprint::parse("embed.rs", BLUEPRINT.as_bytes()).map_err(|problems| format!("{problems:?}"))?;
    let mut services = Services::new(&Settings::load(&workspace)?).await?;
    services.projects = Arc::new(BuiltIn(Arc::new(blueprint)));

    let project = OperatorManager::new(services).project(PROJECT).await?;
    let mut frames = project.watch().await?;
    project.launch(OperationRequest::new(OperationType::Update)).await?;

    let mut statuses = HashMap::new();
    while let Some(frame) = frames.next().await {
        let Frame::Events { events, .. } = &*frame else { continue };
        for event in events {
            match event {
                Event::Instance { state } if statuses.insert(state.key.clone(), state.status) != Some(state.status) => {
                    println!("{} {:?}", state.key, state.status);
                }
                Event::Operation { operation } if operation.status != OperationStatus::Running => {
                    println!("{:?}", operation.status);
                    return Ok(());
                }
                _ => {}
            }
        }
    }
    Err("the stream ended before the operation did".into())
}
